# Walk through a random maze, seen in first person, to a red block.
# The actions are forward, left, right, backward and noop. An episode ends when you face the block from close
# by, or after 1,000 frames.
#
# Unlike the original, it takes an odd map_size, and refuses a start inside a wall or a step that could leave
# the grid. If no wall is within init_pos_distance_to_target, one of the nearest walls becomes the target.
defaults: [_game, _self_]
game: rlrun.games.raycastmaze.RaycastMaze
obs: pixels                          # The game has no raw numbers.
pixels:
  size: 48                           # This size leaves the default screen unchanged.
options:
  width: 48                          # The screen width in pixels.
  height: 48                         # The screen height in pixels.
  init_pos: [1.0, 1.0]               # The starting point; both whole parts must be odd, to be clear of walls.
  resolution: 1                      # The screen columns drawn from each ray.
  move_speed: 20.0                   # The walking speed, in cells per second.
  turn_speed: 13.0                   # The turning speed, in radians per second.
  map_size: 10                       # Cells along a side of the maze, border included; an even size gains
                                     # one.
  init_pos_distance_to_target: null  # The most cells on the way to the target. null means map_size squared.
rewards:
  win: 5.0                           # The reward for reaching the target.
  tick: 0.0                          # The reward for every frame.
