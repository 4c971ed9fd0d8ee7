# Double DQN on rock-paper-scissors.
train: {steps: 100000}
agent: {gamma: 0.9, n_step: 1}
network: {hidden: [24, 24]}
