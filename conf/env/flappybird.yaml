# Flap through the gaps in scrolling pipes.
# The actions are up and noop. There are 8 features. The state is the bird's y and velocity, and the distance,
# gap top and gap bottom of the next two pipes. An episode ends with a crash, or after 40,000 frames.
#
# In the original, the bird's velocity leaks into the next episode. Here that happens only with env.legacy.
# The game runs only at 30 fps.
defaults: [_game, _self_]
game: rlrun.games.flappybird.FlappyBird
pixels:
  size: 84                # The screen is too large to learn from as it is. Up to 128, it is drawn directly at
                          # this size, which is much quicker.
options:
  width: 288              # The screen width in pixels.
  height: 512             # The screen height in pixels.
  pipe_gap: 100           # The height of the opening in a pipe.
rewards:
  positive: 1.0           # The reward for reaching a pipe.
  loss: -5.0              # The reward for a crash.
  tick: 0.0               # The reward for every frame.
