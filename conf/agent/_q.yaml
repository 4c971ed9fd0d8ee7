# The keys that DQN, Rainbow, QMIX and VDN share.
defaults: [_off_policy, _self_]
tau: 0.01
loss: mse                 # The loss on the temporal-difference error.
target_update: soft       # How the target network follows the online one. soft moves it by tau at every
                          # update, hard copies it every target_every steps, and none uses no target network.
target_every: 2000        # Steps between hard copies to the target network.
double: true              # Whether the online network picks the next action, which the target network then
                          # values (van Hasselt et al., 2016).
