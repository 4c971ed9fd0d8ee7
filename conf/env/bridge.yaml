# Cross a narrow bridge, with a small reward just behind you.
defaults: [_world, _self_]
game: rlrun.games.corridors.Bridge
solved: {goal: 10}
options:
  length: 5               # cells to cross
