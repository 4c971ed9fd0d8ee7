defaults: [_policy_gradient, _self_]
