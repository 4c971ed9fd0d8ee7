agent: {update_every: 256, entropy_weight: 0.003}
