# VDN takes the settings of QMIX here.
defaults: [qmix_simple_spread, _self_]
