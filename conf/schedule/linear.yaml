# A straight line from start to end.
epsilon: {shape: linear}
lr: {shape: linear}
