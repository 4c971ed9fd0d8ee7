defaults: [sac_vector, _self_]
