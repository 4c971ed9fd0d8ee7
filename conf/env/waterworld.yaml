# Steer a sliding puck to eat the good creeps and avoid the bad ones.
# The actions are up, left, right, down and noop. An eaten creep is replaced by one of either kind. There are
# 22 features. The state is the puck's position and velocity, and then x, y and ±1 for each creep, good ones
# first. An episode ends when no good creep is left, or after 1,000 frames.
#
# In the original, one episode in eight is over at its start. Here the creeps are then drawn again, unless
# env.legacy is set.
defaults: [_game, _self_]
game: rlrun.games.waterworld.WaterWorld
obs: features             # The observation: features, state, pixels or sensors. The sensors give the distance
                          # to the nearest creep along 16 rays, negative for a bad creep and 0 for none.
options:
  width: 48               # The screen width in pixels; sizes and speeds grow with it.
  height: 48              # The screen height in pixels.
  num_creeps: 3           # Creeps in play, at most 64.
rewards:
  positive: 1.0           # The reward for eating a good creep; always 1 under legacy.
  negative: -1.0          # The reward for eating a bad creep; always -1 under legacy.
  win: 5.0                # The reward for leaving no good creep.
  tick: 0.0               # The reward for every frame.
