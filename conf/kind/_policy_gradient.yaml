# Standardising each batch by itself would make a rare large loss weigh no more than a usual small gain.
defaults: [_any_units, _self_]
agent:
  normalise_advantage: false
  return_spread: 5.0      # this makes advantages about as large as standardised ones, beside the entropy
  bound_penalty: 0.1
  optimiser_eps: 1.0e-8
