agent: {return_spread: 1.0, update_every: 256, entropy_weight: 0.003}
