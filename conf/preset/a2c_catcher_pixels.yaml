# A2C on a 16x16 screen, with a small CNN.
train: {steps: 600000}
eval: {every: 50000, selection_episodes: 10}
env: {obs: pixels, num_envs: 32, frame_skip: 3, frame_stack: 2, pixels: {size: 16}}
network: {convs: [[16, 4, 2], [16, 3, 2]], hidden: [64]}
agent: {lr: 0.002, gamma: 0.95, update_every: 160}
