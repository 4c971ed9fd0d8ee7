# Keep a sliding puck near a target and away from a pursuer.
defaults: [_game, _self_]
game: rlrun.games.puckworld.PuckWorld
options:
  width: 64               # screen width in pixels; sizes, speeds and the cost of distance grow with it
  height: 64              # screen height in pixels
rewards:
  tick: 0.0               # every frame, on top of the costs of distance and of the pursuer
