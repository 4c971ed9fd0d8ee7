# Walk to the goal of a text map, past walls and pits.
# The actions are left, right, up and down. A goal pays 1 and a pit -1, and both end the episode, as do 100
# steps. Walls and edges leave you in place. Its Gymnasium id is `rlrun/GridWorld-v0`.
#
# In a map, `s` is the one start, `.` is floor, `o` a wall, `f` a goal and `x` a pit. A map has at most 2,500
# cells. Capitals, blank lines and spaces around a row make no difference. A run stores the rows, so the file
# is not needed again.
defaults: [_world, _self_]
game: rlrun.games.gridworld.GridWorld
obs: onehot               # The observation: onehot, or coordinates, which are x and y from -1 to 1.
discount: 0.95
solved: {gap: 0.05}
options:
  map: small              # The map: small, detour, pits, a list of rows, or the path of a UTF-8 text file.
                          # Quote a file's name that looks like a number or a boolean.
  slip: 0.0               # The chance of moving sideways instead, half to each side.
  step_cost: 0.0          # The cost of a step that changes the cell.
  living_cost: 0.0        # The cost of every step.
