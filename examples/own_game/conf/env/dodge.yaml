# Step aside from falling rocks.
defaults: [_game, _self_]
game: dodge.Dodge
options:
  fall: 4                 # pixels that the rock falls in a frame
rewards:
  positive: 1.0           # a rock dodged
  loss: -5.0              # being hit
