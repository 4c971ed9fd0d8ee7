# Steer a sliding puck to eat the good creeps and avoid the bad ones.
defaults: [_game, _self_]
game: rlrun.games.waterworld.WaterWorld
obs: features             # features, sensors (16 rays from the puck), state (raw numbers) or pixels
options:
  width: 48               # screen width in pixels; sizes and speeds grow with it
  height: 48              # screen height in pixels
  num_creeps: 3           # creeps in play, at most 64
rewards:
  positive: 1.0           # eating a good creep; always 1 under legacy
  negative: -1.0          # eating a bad creep; always -1 under legacy
  win: 5.0                # no good creep is left
  tick: 0.0               # every frame
