# DQN with an LSTM.
train: {steps: 30000}
network: {name: lstm}
agent: {lr: 0.002, update_every: 32, tau: 0.05}
