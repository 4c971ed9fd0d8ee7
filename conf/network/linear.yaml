# One linear layer.
defaults: [mlp, _self_]
hidden: []                # layer widths
