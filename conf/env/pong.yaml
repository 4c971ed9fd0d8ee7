# Play Pong against a scripted opponent.
defaults: [_game, _self_]
game: rlrun.games.pong.Pong
options:
  width: 64                 # screen width in pixels
  height: 48                # screen height in pixels
  cpu_speed_ratio: 0.6      # the opponent's speed, in screen heights per second
  players_speed_ratio: 0.4  # how hard a key pushes the player's paddle, as a share of the height
  ball_speed_ratio: 0.75    # the ball's speed across, in screen heights per second
  MAX_SCORE: 11             # points that end the game
rewards:
  positive: 1.0             # a point won
  negative: -1.0            # a point lost
  win: 5.0                  # the game won, on top of its last point
  loss: -5.0                # the game lost, on top of its last point
  tick: 0.0                 # every frame
