# Steer a growing snake to its food, clear of the walls and its own body.
# The snake moves continuously, and the actions are up, left, right, down and noop. There are 23 features. The
# state has 261 numbers: the head, the food, the length, and the first 128 segments, padded with zeros. An
# episode ends with a crash, or after 5,000 frames.
#
# Unlike the original, the snake stops growing at 512 segments. Placing food gives up after 100 tries, and
# leaves the food under the snake.
defaults: [_game, _self_]
game: rlrun.games.snake.Snake
options:
  width: 64               # The screen width in pixels. It sets every size and the speed.
  height: 64              # The screen height in pixels.
  init_length: 3          # The starting number of segments. These segments are harmless to bite.
rewards:
  positive: 1.0           # The reward for eating.
  loss: -5.0              # The reward for a crash.
  tick: 0.0               # The reward for every frame.
