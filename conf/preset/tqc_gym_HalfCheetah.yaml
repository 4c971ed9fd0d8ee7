# TQC takes the settings of SAC here, so that the two compare.
defaults: [sac_gym_HalfCheetah, _self_]
