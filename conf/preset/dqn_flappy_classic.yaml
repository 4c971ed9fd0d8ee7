# DQN on the simpler Flappy Bird.
train: {steps: 1000000}
agent: {lr: 0.002, gamma: 0.95, update_every: 32, tau: 0.02, replay: {capacity: 200000}}
schedule:
  epsilon: {start: 0.3, end: 0.005}
