# A controller needs no training, so this file changes keys outside the agent's section.
train:
  steps: 10000            # These steps are enough to record trajectories, and to meet a fault early.
env:
  num_envs: 1             # The function then sees one episode at a time.
eval:
  every: 0                # Every checkpoint would score the same.
checkpoint:
  every: 0                # Every checkpoint would be the same.
