# Adds 1 / sqrt(1 + N(s,a)) to each action's value. It needs finitely many states.
defaults: [ucb1, _self_]
_target_: rlrun.agents.explore.counts.UCB2
