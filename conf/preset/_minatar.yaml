# Dense layers on the flattened grid, which skip its zeros, learn more in a minute than convolutions do.
train: {steps: 10000000}
eval: {every: 2500000, selection_episodes: 20}
env: {num_envs: 128}
network: {name: mlp, hidden: [128, 128]}
