# Returns of this size suit the first temperature.
defaults: [_any_units, _self_]
agent: {return_spread: 30.0}
