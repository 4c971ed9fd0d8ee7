# Walk to the goal of a text map, past walls and pits.
defaults: [_world, _self_]
game: rlrun.games.gridworld.GridWorld
obs: onehot               # onehot, or coordinates: x and y, from -1 to 1
discount: 0.95
solved: {gap: 0.05}
options:
  map: small              # small, detour or pits; a text file's path; or a list of rows
  slip: 0.0               # chance of moving sideways instead, half to each side
  step_cost: 0.0          # paid when the cell changes
  living_cost: 0.0        # paid on every step
