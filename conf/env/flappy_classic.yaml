# A simpler Flappy Bird, with a decision every four ticks.
defaults: [_game, _self_]
game: rlrun.games.flappy_classic.FlappyClassic
fps: 15
options:
  width: 640              # screen width in pixels, which is fixed
  height: 880             # screen height in pixels, which is fixed
  dist_to_pipe: 50        # ticks from one pipe to the next
  dist_between_pipes: 220 # the gap's height
  obs_this_pipe: false    # describe a pipe until it is fully passed, and not only until it is entered
rewards:
  positive: 1.0           # a step that clears a pipe
  tick: 0.1               # any other step that is survived
  loss: -1.0              # a step with a crash
