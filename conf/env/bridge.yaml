# Cross a narrow bridge, with a small reward just behind you.
# Leaving on the left pays 1, leaving on the right pays 10, and stepping over either side pays -100. Its
# Gymnasium id is `rlrun/Bridge-v0`.
defaults: [_world, _self_]
game: rlrun.games.corridors.Bridge
solved: {goal: 10}
options:
  length: 5               # Cells to cross.
