defaults: [rainbow_vector, _self_]
agent: {n_step: 1}
