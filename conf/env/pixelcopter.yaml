# Fly through a scrolling cave, and around the blocks that float in it.
# The actions are up and noop. There are 11 features. The state is y, the velocity, the distances to the
# ceiling and the floor, and the next block's distance, top and bottom. An episode ends with a crash, or after
# 5,000 frames.
#
# At some sizes the original's state raises an error. Here it reports the nearest column and the next block.
defaults: [_game, _self_]
game: rlrun.games.pixelcopter.Pixelcopter
options:
  width: 48               # The screen width in pixels. It sets every speed.
  height: 48              # The screen height in pixels.
rewards:
  positive: 1.0           # The reward for passing a block, and each column of the cave that scrolls away.
  loss: -5.0              # The reward for a crash.
  tick: 0.0               # The reward for every frame.
