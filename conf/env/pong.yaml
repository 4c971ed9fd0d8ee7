# Play Pong against a scripted opponent.
# You have the left paddle, and the actions are up, down and noop. There are 14 features. The state is your y
# and velocity, the opponent's y, and the ball's position and velocity. An episode ends when either side has
# MAX_SCORE points, or after 5,000 frames.
#
# In the original, the very first serve is always the same. Here that happens only with env.legacy.
defaults: [_game, _self_]
game: rlrun.games.pong.Pong
options:
  width: 64                 # The screen width in pixels.
  height: 48                # The screen height in pixels.
  cpu_speed_ratio: 0.6      # The opponent's speed, in screen heights per second.
  players_speed_ratio: 0.4  # How hard a key pushes the player's paddle, as a share of the height.
  ball_speed_ratio: 0.75    # The ball's speed across, in screen heights per second.
  MAX_SCORE: 11             # Points that end the game.
rewards:
  positive: 1.0             # The reward for a point won.
  negative: -1.0            # The reward for a point lost.
  win: 5.0                  # The reward for the game won, on top of its last point.
  loss: -5.0                # The reward for the game lost, on top of its last point.
  tick: 0.0                 # The reward for every frame.
