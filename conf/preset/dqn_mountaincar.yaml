# DQN on MountainCar-v0. It explores by holding each policy for many steps: random actions never reach the flag.
train: {steps: 119000}
env: {num_envs: 4}
eval: {every: 23800, selection_episodes: 40}
agent:
  lr: 0.003
  update_every: 512
  gradient_steps: 128
  normalise_obs: true
schedule:
  epsilon: {shape: constant, start: 0.01}
