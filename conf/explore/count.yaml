# Adds 1 / (sqrt(count) + 1) to the reward. It needs finitely many states.
_target_: rlrun.agents.explore.counts.CountBonus
of: state_action          # what is counted: state, state_action, next_state or next_state_action
weight: 1.0               # the bonus's size, which schedule.bonus scales
with_epsilon: true        # also take random actions, by schedule.epsilon
