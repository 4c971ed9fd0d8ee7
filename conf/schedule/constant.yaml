# No change: epsilon stays at 0.05 and the learning rate at agent.lr.
epsilon: {shape: constant, start: 0.05}
lr: {shape: constant}
