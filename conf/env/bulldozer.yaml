# Push soil into six holes.
# The board is 8 by 8, and the actions are up, down, left and right. Driving into a pile pushes all of it one
# cell, unless it would leave the board or make a pile above 4. Holes block the dozer. An episode ends when
# six holes are filled, or after 100 moves.
#
# The state is the dozer's row and column, and then each cell's soil, with -1 for a hole. The features add the
# 7 by 7 cells around the dozer. `env.obs=pixels network=bulldozer preset=dqn_bulldozer_original` gives the
# settings that this game came with, which are too slow for a CPU.
defaults: [_game, _self_]
game: rlrun.games.bulldozer.Bulldozer
fps: 6
pixels: {size: 40}        # The original network takes images of this size.
options:
  width: 128              # The screen width in pixels, which is fixed.
  height: 128             # The screen height in pixels, which is fixed.
rewards:
  uphill: 1.0             # The reward for each unit pushed up a row; pushing it down costs as much.
  positive: 10.0          # The reward for filling a hole.
  win: 20.0               # The reward for filling the last hole, on top of its own reward.
