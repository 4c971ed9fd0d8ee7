# A chain on which an action is sometimes inverted.
defaults: [_world, _self_]
game: rlrun.games.corridors.FlippingChain
obs: onehot               # onehot, thermometer or centred
options:
  length: 5               # states in the row
  flip: 0.2               # chance that an action is inverted
