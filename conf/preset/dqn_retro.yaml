# The settings for Atari.
defaults: [dqn_atari, _self_]
