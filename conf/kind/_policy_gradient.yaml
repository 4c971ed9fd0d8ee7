# Standardising each batch by itself would make a rare large loss weigh no more than a usual small gain.
defaults: [_any_units, _self_]
agent:
  normalise_advantage: false
  optimiser_eps: 1.0e-8
