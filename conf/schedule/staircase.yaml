# The curve drops by a factor after each length, down to the end value.
epsilon: {shape: staircase, length: 0.025, unit: steps}
lr: {shape: staircase, length: 0.25, unit: steps}
