# PPO with an LSTM. A low gae_lambda keeps the reward from the 20 actions that did not earn it.
train: {steps: 64000}
env: {num_envs: 32}
network: {name: lstm}
agent: {lr: 0.003, gae_lambda: 0.5}
