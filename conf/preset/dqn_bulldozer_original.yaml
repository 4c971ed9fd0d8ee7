# The original's settings, which take days on a CPU: env=bulldozer env.obs=pixels network=bulldozer preset=dqn_bulldozer_original
train: {steps: 5000000}
env: {num_envs: 1}
checkpoint: {every: 100000, keep: 50}
agent:
  lr: 0.0001
  batch_size: 50
  n_step: 1
  warmup_steps: 50000
  update_every: 1
  target_update: hard
  target_every: 10000
  replay: {capacity: 1000000}
schedule:
  epsilon: {end: 0.1, length: 1000000}
  lr: {shape: staircase, factor: 0.1, length: 200000, unit: updates}
