# Three players cover three landmarks without colliding.
defaults: [pettingzoo, _self_]
id: mpe/simple_spread-v4
options:
  continuous_actions: false  # five forces from 0 to 1, in place of five moves
