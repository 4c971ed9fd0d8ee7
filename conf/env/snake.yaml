# Steer a growing snake to its food, clear of the walls and its own body.
defaults: [_game, _self_]
game: rlrun.games.snake.Snake
options:
  width: 64               # screen width in pixels; sets every size and the speed
  height: 64              # screen height in pixels
  init_length: 3          # segments at the start; these are harmless to bite
rewards:
  positive: 1.0           # eating
  loss: -5.0              # a crash
  tick: 0.0               # every frame
