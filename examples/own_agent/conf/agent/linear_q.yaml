# Q-learning with a linear value function.
_target_: linear_q.LinearQ
lr: 0.1                   # share of each error that an update removes
gamma: 0.99               # discount per step
first_weight: 1.0         # starting above the true values makes untried actions look good
