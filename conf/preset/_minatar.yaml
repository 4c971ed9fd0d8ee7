# Dense layers on the flattened grid skip its zeros, and so take far more steps a second than convolutions.
train: {steps: 10000000}
eval: {every: 2500000, selection_episodes: 20}
env: {num_envs: 128}
network: {name: mlp, hidden: [128, 128]}
