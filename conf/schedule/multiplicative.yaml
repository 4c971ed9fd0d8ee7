# The curve shrinks by a constant factor, down to the end value.
epsilon: {shape: multiplicative}
lr: {shape: multiplicative}
