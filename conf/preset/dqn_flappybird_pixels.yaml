# Two small frames in colour, since in grey some birds and pipes hardly stand out from the sky.
# No frame is skipped: a bird that decides at every other frame scores under 200, even from features.
train: {steps: 12000000}
eval: {every: 3000000, selection_episodes: 12}
env:
  obs: pixels
  frame_stack: 2
  pixels: {size: 32, grey: false}
network:
  convs: [[16, 4, 4], [32, 3, 2]]
  hidden: [128]
  centre_pixels: true
agent:
  lr: 0.0005
  gamma: 0.97
  n_step: 4
  update_every: 32
  batch_size: 64
  tau: 0.02
  dueling: true
  replay: {capacity: 500000}
schedule:  # random moves keep showing the bird how to recover
  epsilon: {start: 0.3, end: 0.04, length: 0.02}
