# The exact best policy. It needs the environment's rules as a table.
_target_: rlrun.agents.tabular.ValueIteration
gamma: 0.99               # discount per step
