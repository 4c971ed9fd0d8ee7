# Dense layers. The default for vectors.
# Dropout is off, and batch norm uses its running statistics, while acting and in targets.
hidden: [64, 64]          # The widths of the hidden layers.
activation: relu          # The hidden layers' activation.
norm: none                # The normalisation after each dense layer.
dropout: 0.0              # The share of each dense layer's outputs dropped while learning.
init: usual               # How the starting weights are drawn. small draws them with a standard deviation of
                          # 0.01, and sets biases to 0.01.
