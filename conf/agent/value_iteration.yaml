# The exact best policy. It needs the environment's rules as a table.
# The small worlds have such a table, and so do Gymnasium environments that list their rules in `P`, such as
# FrozenLake-v1.
_target_: rlrun.agents.tabular.ValueIteration
gamma: 0.99               # Discount per step.
