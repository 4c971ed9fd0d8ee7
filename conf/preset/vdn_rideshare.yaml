# VDN takes the settings of QMIX here.
defaults: [qmix_rideshare, _self_]
