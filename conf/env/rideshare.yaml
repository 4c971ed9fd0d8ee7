# Give every passenger a car, so that the last one arrives soon.
# The task is from "Efficient Ridesharing Dispatch Using Multi-Agent Reinforcement Learning" (2020). An
# episode is one decision, in which each passenger chooses a car. Each directed edge of the grid has a hidden
# cost in ticks, and a route changes row and then column. A car takes its passengers one by one, with a tick
# to board and a tick to alight.
#
# The team's reward is minus the `duration`, which lasts until the last passenger has alighted. A passenger's
# own reward is minus its `wait`. Both are divided by the map's size. Evaluation reports those two, a
# `breakdown` by passengers and cars, and `best_duration` if there are at most 4,096 dispatches to try. It
# also draws duration.png and dispatch.png. The baselines are the agents random, greedy and round_robin.
defaults: [_solved, _self_]
_target_: rlrun.envs.builtin.rideshare.RideshareSpec
num_envs: 64              # How many instances are played side by side.
obs: features             # With state, the agent sees where everything is, as in the paper. features adds
                          # each passenger's own ride, and its distances from the cars.
options:
  passengers: 7           # The number of passengers, or with `variable` the largest number.
  cars: 2                 # The number of cars, or with `variable` the largest number.
  variable: false         # Whether to draw both numbers for each instance, and mask the cars that are absent.
  size: 100               # Cells along a side of the map.
  max_cost: 9             # An edge takes 1 tick, and up to this many more.
  map_seed: 0             # The seed of the edges' costs, so that runs share a map.
