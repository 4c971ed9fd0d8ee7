# Updates wait for whole episodes, so they thin out as the bird improves. Early entropy keeps it from stalling.
train: {steps: 12000000}
eval: {selection_episodes: 40}
env: {num_envs: 64}
agent: {gamma: 0.98, entropy_weight: 0.04}
schedule:
  entropy: {shape: linear, length: 0.6}
