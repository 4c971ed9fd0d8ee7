# Fly through a scrolling cave, and around the blocks that float in it.
defaults: [_game, _self_]
game: rlrun.games.pixelcopter.Pixelcopter
options:
  width: 48               # screen width in pixels; sets every speed
  height: 48              # screen height in pixels
rewards:
  positive: 1.0           # passing a block, and each column of the cave that scrolls away
  loss: -5.0              # a crash
  tick: 0.0               # every frame
