# DQN on the bulldozer's board.
train: {steps: 1000000}
agent: {gamma: 0.95, update_every: 32, tau: 0.02, dueling: true, replay: {capacity: 200000}}
schedule:
  epsilon: {end: 0.05, length: 0.5}
