# Dense layers. Compiled if plain, with relu or tanh.
hidden: [64, 64]          # layer widths
activation: relu          # relu, tanh, leaky_relu, elu or gelu
norm: none                # none, layer or batch, after each dense layer
dropout: 0.0              # share of each dense layer's outputs dropped while learning
init: usual               # first weights: usual, or small: normal with a spread of 0.01, and biases of 0.01
