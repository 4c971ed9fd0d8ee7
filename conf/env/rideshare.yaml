# Give every passenger a car, so that the last one arrives soon.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.rideshare.RideshareSpec
num_envs: 64              # instances played side by side
obs: features             # state: where everything is; features: that, and each passenger's own ride and distances
options:
  passengers: 7           # how many, or with `variable` the most
  cars: 2                 # likewise
  variable: false         # draw both numbers for each instance, and mask the cars that are absent
  size: 100               # cells along a side of the map
  max_cost: 9             # an edge takes 1 tick, and up to this many more
  map_seed: 0             # gives those hidden costs, so that runs share a map
