# LLL on plain visit counts.
defaults: [lll, _self_]
gamma: 0.0
