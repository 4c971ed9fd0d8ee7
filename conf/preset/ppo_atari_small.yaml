# For a CPU, as preset=ppo_atari_small: the smaller network of Mnih et al. (2013), which takes larger steps.
defaults: [_emulator, _self_]
train: {steps: 5000000}
eval: {every: 500000, episodes: 30, selection_episodes: 10}
env: {num_envs: 16, size: 64, frame_stack: 3}
network: {convs: [[16, 6, 3], [32, 4, 2]], hidden: [256], centre_pixels: true}
agent: {lr: 0.001, update_every: 2048, epochs: 3, batch_size: 256}
schedule:
  lr: {shape: linear}
