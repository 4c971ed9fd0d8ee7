# The rays show no motion, so two readings, two frames apart, are stacked.
env: {obs: sensors, frame_skip: 2, frame_stack: 2}
agent:
  lr: 0.002
  gamma: 0.95
  update_every: 32
  tau: 0.02
  replay: {capacity: 400000}
schedule:
  epsilon: {start: 0.3, end: 0.005}
