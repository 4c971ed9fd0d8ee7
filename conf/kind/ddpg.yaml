# A wide spread of returns lets the critic tell close actions apart.
defaults: [_any_units, _self_]
agent: {return_spread: 10.0, bound_penalty: 0.01}
