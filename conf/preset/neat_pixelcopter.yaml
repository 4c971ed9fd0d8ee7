# NEAT on Pixelcopter, with a generation in one batch. Larger mutations keep undoing a good pilot.
train: {steps: 20000000}
env: {num_envs: 450}
agent: {nudge_size: 0.15, redraw: 0.01}
