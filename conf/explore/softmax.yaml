# Draws actions in proportion to exp(Q / temperature).
_target_: rlrun.agents.explore.strategy.Softmax
weight: 1.0               # the temperature, which schedule.bonus scales
with_epsilon: false       # also take random actions, by schedule.epsilon; typing a key of that turns this on
