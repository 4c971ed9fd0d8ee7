# SARSA with a table. It needs finitely many states.
defaults: [q_learning, _self_]
_target_: rlrun.agents.tabular.Sarsa
