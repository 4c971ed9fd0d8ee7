# The presets for Doom's basic scenario share one small frame, in colour since the monster is as dark as the wall.
train: {steps: 60000}
env: {size: 40, grey: false, frame_stack: 1}
eval: {every: 20000, selection_episodes: 10}
network: {convs: [[16, 4, 2], [16, 4, 2]], hidden: [128], norm: layer}
agent: {normalise_reward: true, gamma: 0.95}
