# Uniformly random actions: the floor.
_target_: rlrun.agents.random.Random
