# What Q-learning with a network shares.
defaults: [_off_policy, _self_]
tau: 0.01
loss: mse                 # mse or huber
target_update: soft       # soft: by tau at every update; hard: a copy every target_every steps; none: no target network
target_every: 2000        # steps between hard copies
double: true              # the online network picks the next action, and the target network values it
