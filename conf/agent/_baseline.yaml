# A controller needs no training. These few steps are for tracking.trajectories, and show its faults early.
train: {steps: 10000}
env: {num_envs: 1}
eval: {every: 0}
checkpoint: {every: 0}
