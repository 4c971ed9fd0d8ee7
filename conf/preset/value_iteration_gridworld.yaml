# Value iteration needs no steps to learn. These few steps are for its images.
train: {steps: 1000}
eval: {every: 0}
agent: {gamma: '${env.discount}'}
