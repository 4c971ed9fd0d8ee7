# Flap through the gaps in scrolling pipes.
defaults: [_game, _self_]
game: rlrun.games.flappybird.FlappyBird
pixels:
  size: 84                # the screen is too large to learn from as it is
options:
  width: 288              # screen width in pixels
  height: 512             # screen height in pixels
  pipe_gap: 100           # height of the opening in a pipe
rewards:
  positive: 1.0           # reaching a pipe
  loss: -5.0              # a crash
  tick: 0.0               # every frame
