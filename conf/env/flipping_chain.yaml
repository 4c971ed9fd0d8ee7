# A chain on which an action is sometimes inverted.
# Going right advances, and pays 10 in the last state. Going left returns to the start, and pays 10 / length.
# An episode lasts 1,000 steps. Its Gymnasium id is `rlrun/FlippingChain-v0`.
defaults: [_world, _self_]
game: rlrun.games.corridors.FlippingChain
obs: onehot               # The observation: onehot, thermometer or centred, as in env=chain.
options:
  length: 5               # States in the row.
  flip: 0.2               # The chance that an action is inverted.
