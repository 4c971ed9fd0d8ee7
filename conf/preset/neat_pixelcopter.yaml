# A generation is one batch, on shared episodes. Few weights change at once, or a good pilot keeps being undone.
train: {steps: 40000000}
eval: {every: 500000, selection_episodes: 300}
env: {num_envs: 800}
agent:
  population: 100
  episodes: 8
  same_episodes: true
  survival: 0.1
  nudge_weight: 0.2
  nudge_bias: 0.2
  nudge_size: 0.4
  redraw: 0.01
  species: [2, 5]
