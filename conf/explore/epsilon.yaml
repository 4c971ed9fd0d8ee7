# The best action, or with the chance schedule.epsilon a random one.
_target_: rlrun.agents.explore.strategy.Strategy
