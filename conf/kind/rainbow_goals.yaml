defaults: [rainbow_vector, _goals, _self_]
