# Q-learning with a table. It needs finitely many states.
# It learns the values of the best policy, whatever it plays (Watkins, 1989). It takes any environment with up
# to a million discrete observations.
_target_: rlrun.agents.tabular.QLearning
lr: 0.2                   # The share of each error that an update removes, which schedule.lr scales.
gamma: 0.99               # Discount per step.
first_q: 0.0              # Every entry's starting value.
