# Adds sqrt(2 ln N(s) / N(s,a)) to each action's value. It needs finitely many states.
_target_: rlrun.agents.explore.counts.UCB1
weight: 1.0               # the bonus's size, which schedule.bonus scales
with_epsilon: false       # also take random actions, by schedule.epsilon; typing a key of that turns this on
