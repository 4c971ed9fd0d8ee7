# This preset takes the settings for Atari.
defaults: [a2c_atari, _self_]
