# Takes the best action, or with the chance schedule.epsilon a random one.
# In every strategy, ties break at random. Evaluation uses no strategy, and reported returns hold no bonus.
_target_: rlrun.agents.explore.strategy.Strategy
