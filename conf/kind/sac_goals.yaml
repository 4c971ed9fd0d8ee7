defaults: [sac_vector, _goals, _self_]
