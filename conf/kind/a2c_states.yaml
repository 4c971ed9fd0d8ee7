defaults: [a2c_vector, _self_]
agent: {lr: 0.003}
