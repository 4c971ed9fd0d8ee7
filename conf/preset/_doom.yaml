# What the presets for Doom's basic scenario share: one small frame, and scaled rewards.
train: {steps: 30000}
env: {size: 32, frame_stack: 1}
eval: {every: 10000, selection_episodes: 10}
network: {convs: [[16, 4, 2], [16, 4, 2]], hidden: [128]}
agent: {normalise_reward: true, gamma: 0.95}
