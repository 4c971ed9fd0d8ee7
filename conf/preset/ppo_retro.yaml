# The settings for Atari.
defaults: [ppo_atari, _self_]
