defaults: [sac_goals, _self_]
