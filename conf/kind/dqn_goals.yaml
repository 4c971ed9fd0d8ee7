defaults: [dqn_vector, _goals, _self_]
