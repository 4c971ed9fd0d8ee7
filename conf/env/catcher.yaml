# Slide a paddle to catch falling fruit.
# The actions are left, right and noop. There are 6 features. The state is the paddle's x and velocity, and
# the fruit's x and y. An episode ends when no life is left, or after 5,000 frames.
#
# Unlike the original, it refuses an fps or a height at which the fruit never falls, and a further miss within
# the last press cannot revive the game.
defaults: [_game, _self_]
game: rlrun.games.catcher.Catcher
options:
  width: 64               # The screen width in pixels.
  height: 64              # The screen height in pixels. It sets the fruit's size and speed.
  init_lives: 3           # Misses that end the game.
rewards:
  positive: 1.0           # The reward for a catch.
  negative: -1.0          # The reward for a miss.
  loss: -5.0              # The reward for the last miss, on top of its own cost.
  tick: 0.0               # The reward for every frame.
