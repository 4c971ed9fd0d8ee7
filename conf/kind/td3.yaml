defaults: [ddpg, _self_]
