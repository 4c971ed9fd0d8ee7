defaults: [ddpg_vector, _goals, _self_]
