# One linear layer.
defaults: [mlp, _self_]
hidden: []                # A linear network has no hidden layers.
