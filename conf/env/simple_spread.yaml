# Three players cover three landmarks without colliding.
defaults: [pettingzoo, _self_]
id: mpe/simple_spread-v4
options:
  continuous_actions: false  # Whether an action is five forces from 0 to 1, in place of one of five moves.
