# Adds 1 / (sqrt(count) + 1) to the reward. It needs finitely many states.
_target_: rlrun.agents.explore.counts.CountBonus
of: state_action          # What is counted.
weight: 1.0               # The bonus's size, which schedule.bonus scales.
with_epsilon: true        # Whether to take random actions too, by schedule.epsilon. A bonus on the reward
                          # cannot lead to an action that was never tried.
