# This preset takes the settings for Atari.
defaults: [dqn_atari, _self_]
