# The curve nears its end value, with length as the time constant.
epsilon: {shape: exponential}
lr: {shape: exponential, length: 0.25, unit: steps}
