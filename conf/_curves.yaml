# The curves that `schedule=NAME` gives a shape to.
epsilon:                  # the chance of a random action
  shape: linear           # constant, linear, exponential, multiplicative, cosine or staircase
  start: 1.0              # the first value, and a constant curve's only one
  end: 0.02               # the value that it settles at
  length: 0.1             # how long the change takes; in steps, up to 1 is a share of the budget
  unit: steps             # steps, episodes or updates
  factor: null            # multiplicative: per unit (null reaches `end` at `length`); staircase: per length (null is 0.5)
lr:                       # a factor on agent.lr
  shape: linear           # as for epsilon
  start: 1.0              # as for epsilon
  end: 0.0                # as for epsilon
  length: 1.0             # as for epsilon
  unit: steps             # as for epsilon
  factor: null            # as for epsilon
clip:                     # how far PPO lets an action's probability move
  shape: constant         # as for epsilon
  start: 0.2              # as for epsilon
  end: 0.0                # as for epsilon
  length: 1.0             # as for epsilon
  unit: steps             # as for epsilon
  factor: null            # as for epsilon
bonus:                    # a factor on explore.weight
  shape: constant         # as for epsilon
  start: 1.0              # as for epsilon
  end: 0.0                # as for epsilon
  length: 1.0             # as for epsilon
  unit: steps             # as for epsilon
  factor: null            # as for epsilon
entropy:                  # a factor on agent.entropy_weight
  shape: constant         # as for epsilon
  start: 1.0              # as for epsilon
  end: 0.0                # as for epsilon
  length: 1.0             # as for epsilon
  unit: steps             # as for epsilon
  factor: null            # as for epsilon
discount:                 # a factor on agent.gamma
  shape: constant         # as for epsilon
  start: 1.0              # as for epsilon
  end: 1.0                # as for epsilon
  length: 1.0             # as for epsilon
  unit: steps             # as for epsilon
  factor: null            # as for epsilon
