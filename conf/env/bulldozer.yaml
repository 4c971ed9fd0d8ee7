# Push soil into six holes.
defaults: [_game, _self_]
game: rlrun.games.bulldozer.Bulldozer
fps: 6
pixels: {size: 40}        # as the original network takes them
options:
  width: 128              # screen width in pixels, which is fixed
  height: 128             # screen height in pixels, which is fixed
rewards:
  uphill: 1.0             # each unit pushed up a row; pushing it down costs as much
  positive: 10.0          # a hole filled
  win: 20.0               # the last hole, on top of that
