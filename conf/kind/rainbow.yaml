defaults: [dqn, _self_]
