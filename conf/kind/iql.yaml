defaults: [_any_units, _self_]
