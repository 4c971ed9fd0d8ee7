# Keep a sliding puck near a target and away from a pursuer.
# The actions are up, left, right, down and noop. There are 14 features. The state is the puck's position and
# velocity, the target's position, and the pursuer's position. Each frame costs the distance to the target in
# pixels, and up to 2 more inside the pursuer's disc. An episode lasts 1,000 frames.
defaults: [_game, _self_]
game: rlrun.games.puckworld.PuckWorld
options:
  width: 64               # The screen width in pixels; sizes, speeds and the cost of distance grow with it.
  height: 64              # The screen height in pixels.
rewards:
  tick: 0.0               # The reward for every frame, on top of the costs of distance and of the pursuer.
