# Two small frames in colour, since in grey some birds and pipes hardly stand out from the sky.
# No frame is skipped: a bird that decides at every other frame scores under 200, even from features.
train: {steps: 6500000}
eval: {every: 1300000, selection_episodes: 8}
env:
  obs: pixels
  frame_stack: 2
  pixels: {size: 32, grey: false}
network:
  convs: [[16, 4, 4], [32, 3, 2]]
  hidden: [128]
  centre_pixels: true
agent:
  gamma: 0.97
  n_step: 4
  update_every: 32
  batch_size: 64
  tau: 0.02
  dueling: true
  replay: {capacity: 500000}
schedule:
  epsilon: {start: 0.3, end: 0.01, length: 0.02}
