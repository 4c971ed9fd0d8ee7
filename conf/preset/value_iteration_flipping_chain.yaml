# Value iteration needs no steps to learn. These few steps are for its images.
train: {steps: 10000}
eval: {every: 0}
agent: {gamma: '${env.discount}'}
