# For rideshare: each passenger takes the car that starts nearest.
_target_: rlrun.agents.baselines.Greedy
