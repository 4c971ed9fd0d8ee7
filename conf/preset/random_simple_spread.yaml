# A fixed policy needs no training, only its score.
train: {steps: 0}
