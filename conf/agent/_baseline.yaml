# A controller needs no training. These keys are from the config's root.
train:
  steps: 10000            # enough for tracking.trajectories, and to meet a fault early
env:
  num_envs: 1             # so that the function sees one episode at a time
eval:
  every: 0                # every checkpoint would score the same
checkpoint:
  every: 0                # and would be the same
