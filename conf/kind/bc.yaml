# Cloning has no rewards to scale.
env: {scale_actions: true}
agent: {normalise_obs: true}
