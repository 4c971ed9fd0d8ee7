defaults: [pqn_vector, _self_]
