# Keep going right for a reward that random moves hardly find.
# Going left in the first state pays 0.001, and going right in the last pays 1. An episode lasts length + 9
# steps, so the best return is 10. Its Gymnasium id is `rlrun/Chain-v0`.
defaults: [_world, _self_]
game: rlrun.games.corridors.Chain
obs: onehot               # The observation: onehot, thermometer (ones up to the state), or centred (every
                          # entry is the state's number / 100, less the mean of those numbers).
solved: {goal: 10}
options:
  length: 10              # States in the row.
