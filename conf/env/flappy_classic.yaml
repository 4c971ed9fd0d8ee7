# A simpler Flappy Bird, with a decision every four ticks.
# It has the rules of the repository VieVaWaldi/ReinforcementLearning. The actions are up and noop. The bird
# is a point, whose speed changes by 2 at each tick, to at most 20. An episode ends at a pipe or the ground,
# or after 1,000 steps, which have room for 76 pipes.
#
# For each of the four ticks, the state has the height, the speed, the pipe's distance, and its gap's top and
# bottom. The features are the last tick's, with the gap relative to the bird.
defaults: [_game, _self_]
game: rlrun.games.flappy_classic.FlappyClassic
fps: 15
options:
  width: 640              # The screen width in pixels, which is fixed.
  height: 880             # The screen height in pixels, which is fixed.
  dist_to_pipe: 50        # Ticks from one pipe to the next.
  dist_between_pipes: 220 # The gap's height.
  obs_this_pipe: false    # Whether a pipe is described until it is fully passed, and not only until it is
                          # entered.
rewards:
  positive: 1.0           # The reward for a step that clears a pipe.
  tick: 0.1               # The reward for any other step that is survived.
  loss: -1.0              # The reward for a step with a crash.
