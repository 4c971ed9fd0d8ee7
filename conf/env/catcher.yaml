# Slide a paddle to catch falling fruit.
defaults: [_game, _self_]
game: rlrun.games.catcher.Catcher
options:
  width: 64               # screen width in pixels
  height: 64              # screen height in pixels; sets the fruit's size and speed
  init_lives: 3           # misses that end the game
rewards:
  positive: 1.0           # a catch
  negative: -1.0          # a miss
  loss: -5.0              # the last miss, on top of its own cost
  tick: 0.0               # every frame
