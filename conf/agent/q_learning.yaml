# Q-learning with a table. It needs finitely many states.
_target_: rlrun.agents.tabular.QLearning
lr: 0.2                   # share of each error that an update removes, which schedule.lr scales
gamma: 0.99               # discount per step
first_q: 0.0              # every entry's starting value
