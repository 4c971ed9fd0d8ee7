defaults: [tqc_vector, _goals, _self_]
