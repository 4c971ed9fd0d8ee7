# This preset takes the settings for Atari.
defaults: [ppo_atari, _self_]
