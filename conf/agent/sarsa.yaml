# SARSA with a table. It needs finitely many states.
# It learns the values of the policy that it plays, exploration included (Rummery and Niranjan, 1994).
defaults: [q_learning, _self_]
_target_: rlrun.agents.tabular.Sarsa
