# Walk through a random maze, seen in first person, to a red block.
defaults: [_game, _self_]
game: rlrun.games.raycastmaze.RaycastMaze
obs: pixels                          # the game has no raw numbers
pixels:
  size: 48                           # the default screen, as it is
options:
  width: 48                          # screen width in pixels
  height: 48                         # screen height in pixels
  init_pos: [1.0, 1.0]               # starting point; both whole parts must be odd, to be clear of walls
  resolution: 1                      # screen columns drawn from each ray
  move_speed: 20.0                   # cells per second
  turn_speed: 13.0                   # radians per second
  map_size: 10                       # cells along a side of the maze, border included; an even size gains one
  init_pos_distance_to_target: null  # most cells on the way to the target; null is map_size squared
rewards:
  win: 5.0                           # reaching the target
  tick: 0.0                          # every frame
