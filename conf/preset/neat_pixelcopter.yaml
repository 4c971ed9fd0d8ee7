# NEAT on Pixelcopter, with a generation in one batch.
train: {steps: 5000000}
env: {num_envs: 450}
