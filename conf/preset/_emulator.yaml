# The emulators' presets share the network of Mnih et al. (2015), clipped rewards and few evaluations.
train: {steps: 10000000}
eval: {episodes: 10, selection_episodes: 4}
network: {convs: [[32, 8, 4], [64, 4, 2], [64, 3, 1]], padding: valid, hidden: [512]}
agent: {reward_clip: 1.0}
