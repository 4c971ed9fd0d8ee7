# The keys that the agents that learn from data.path alone share.
# For them a step is one update. The environment only scores their checkpoints, and may be `none`.
defaults: [_network, _updates@_global_, _self_]
batch_size: 256           # The steps in one update.
normaliser: invariant
