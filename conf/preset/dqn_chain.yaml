# DQN on a chain, with a count bonus. From a thermometer, what is learned in one state carries over to the next.
train: {steps: 1020000, episodes: 2000, stop_when_solved: true}
env:
  obs: thermometer
  solved: {by: each, episodes: 100}
eval: {every: 0, episodes: 1}  # the chain has no chance in it
tracking: {every: 200}
checkpoint: {every: 0}
explore: {name: ucb2}
agent:
  lr: 0.0001
  pretrain: true
  n_step: 1
  batch_size: 32
  warmup_steps: 100
  update_every: 1
  target_update: hard
  target_every: 10
  replay: {capacity: 1000}
schedule:
  epsilon: {end: 0.001, length: 500, unit: episodes}
  lr: {shape: constant}
