# Draws actions in proportion to exp(Q / temperature).
_target_: rlrun.agents.explore.strategy.Softmax
weight: 1.0               # The temperature, which schedule.bonus scales.
with_epsilon: false       # Whether to take random actions too. Typing a key of schedule.epsilon turns this
                          # on.
