# One linear layer.
hidden: []                # layer widths
