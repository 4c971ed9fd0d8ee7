# Adds sqrt(2 ln N(s) / N(s,a)) to each action's value. It needs finitely many states.
_target_: rlrun.agents.explore.counts.UCB1
weight: 1.0               # The bonus's size, which schedule.bonus scales.
with_epsilon: false       # Whether to take random actions too. Typing a key of schedule.epsilon turns this
                          # on.
