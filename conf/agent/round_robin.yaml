# For rideshare: the passengers take the cars in turn.
_target_: rlrun.agents.baselines.RoundRobin
