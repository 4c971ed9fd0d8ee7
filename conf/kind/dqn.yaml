defaults: [_any_units, _self_]
agent: {v_min: null, v_max: null}
