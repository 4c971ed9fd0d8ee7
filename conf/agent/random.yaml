# Uniformly random actions, as a baseline.
_target_: rlrun.agents.random.Random
