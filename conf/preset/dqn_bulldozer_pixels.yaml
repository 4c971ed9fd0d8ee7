# DQN on the bulldozer's screen, with one pixel for each cell.
train: {steps: 500000}
env: {obs: pixels, frame_stack: 1, pixels: {size: 8, grey: false}}
network: {convs: [[16, 3, 1], [16, 3, 1]], hidden: [64]}
agent: {gamma: 0.95, batch_size: 64, update_every: 32, tau: 0.05, dueling: true}
schedule:
  epsilon: {end: 0.05, length: 0.3}
