# Keep going right for a reward that random moves hardly find.
defaults: [_world, _self_]
game: rlrun.games.corridors.Chain
obs: onehot               # onehot, thermometer or centred
solved: {goal: 10}
options:
  length: 10              # states in the row
