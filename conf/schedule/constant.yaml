# Epsilon stays at 0.05, the learning rate at agent.lr, and the discount at agent.gamma.
epsilon: {shape: constant, start: 0.05}
lr: {shape: constant}
discount: {shape: constant, start: 1.0}
