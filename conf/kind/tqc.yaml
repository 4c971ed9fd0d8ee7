defaults: [sac, _self_]
