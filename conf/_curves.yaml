# Each schedule is a curve over the run.
# `schedule=SHAPE` gives that shape to epsilon and to the learning rate. A curve that is constant by default
# becomes linear when you type its end, length or unit. At time t, each shape has this value:
#
# - constant: start. `schedule=constant` sets epsilon to 0.05, and also holds the discount still.
# - linear, cosine: a straight line or half a cosine from start to end, which it reaches at t = length.
# - exponential: end + (start - end) x exp(-t / length).
# - multiplicative: start x factor^t, stopping at end. With no factor, it reaches end at t = length, or 1% of
#   start if end is 0.
# - staircase: start x factor^floor(t / length), stopping at end. With no factor, it halves at each stair.
epsilon:                  # The chance of a random action, logged as `train/epsilon`.
  shape: linear           # The curve's shape.
  start: 1.0              # The curve's first value.
  end: 0.02               # The value at which the curve settles.
  length: 0.1             # How long the change takes. If the unit is steps, a length up to 1 is a share of
                          # train.steps. In the other units it is a count above 1.
  unit: steps             # What the curve's time is counted in.
  factor: null            # The multiplier for each unit of time, or for each stair.
lr:                       # A factor on agent.lr. The product is logged as `train/lr`.
  shape: linear           # See schedule.epsilon.shape.
  start: 1.0              # See schedule.epsilon.start.
  end: 0.0                # See schedule.epsilon.end.
  length: 1.0             # See schedule.epsilon.length.
  unit: steps             # See schedule.epsilon.unit.
  factor: null            # See schedule.epsilon.factor.
clip:                     # PPO's clip range, logged as `train/clip`.
  shape: constant         # See schedule.epsilon.shape.
  start: 0.2              # See schedule.epsilon.start.
  end: 0.0                # See schedule.epsilon.end.
  length: 1.0             # See schedule.epsilon.length.
  unit: steps             # See schedule.epsilon.unit.
  factor: null            # See schedule.epsilon.factor.
bonus:                    # A factor on explore.weight. The product is logged as `train/explore_weight`.
  shape: constant         # See schedule.epsilon.shape.
  start: 1.0              # See schedule.epsilon.start.
  end: 0.0                # See schedule.epsilon.end.
  length: 1.0             # See schedule.epsilon.length.
  unit: steps             # See schedule.epsilon.unit.
  factor: null            # See schedule.epsilon.factor.
entropy:                  # A factor on agent.entropy_weight.
  shape: constant         # See schedule.epsilon.shape.
  start: 1.0              # See schedule.epsilon.start.
  end: 0.0                # See schedule.epsilon.end.
  length: 1.0             # See schedule.epsilon.length.
  unit: steps             # See schedule.epsilon.unit.
  factor: null            # See schedule.epsilon.factor.
discount:                 # A factor on agent.gamma.
  shape: constant         # See schedule.epsilon.shape.
  start: 1.0              # See schedule.epsilon.start.
  end: 1.0                # See schedule.epsilon.end.
  length: 1.0             # See schedule.epsilon.length.
  unit: steps             # See schedule.epsilon.unit.
  factor: null            # See schedule.epsilon.factor.
anchor:                   # The weight of a pull towards the policy of train.init_from, logged as
                          # `train/anchor`. While it starts above 0, that policy also plays the warm-up.
  shape: constant         # See schedule.epsilon.shape.
  start: 0.0              # See schedule.epsilon.start.
  end: 0.0                # See schedule.epsilon.end.
  length: 1.0             # See schedule.epsilon.length.
  unit: steps             # See schedule.epsilon.unit.
  factor: null            # See schedule.epsilon.factor.
