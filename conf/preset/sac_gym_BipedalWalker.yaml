# Half the usual width, with three-step returns and a quick target to make up for fewer updates.
train: {steps: 300000}
eval: {every: 60000, selection_episodes: 20}
env: {num_envs: 4}
network: {hidden: [128, 128]}
agent:
  gamma: 0.985
  n_step: 3
  tau: 0.02
  warmup_steps: 5000
  normalise_obs: true
  reward_clip: 3.0          # a fall costs 100, which would teach it to stand still
  replay: {capacity: 300000}
