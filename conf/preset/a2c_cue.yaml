# A2C with an LSTM, as ppo_cue. A rollout is long enough to hold whole episodes.
train: {steps: 200000}
env: {num_envs: 32}
network: {name: lstm}
agent:
  lr: 0.0015
  gae_lambda: 0.5
  update_every: 1344
  normalise_advantage: true
