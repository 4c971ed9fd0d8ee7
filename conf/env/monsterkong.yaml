# Collect coins, dodge fireballs and climb to the princess.
# The actions are left, right, jump, up, down and noop. The screen is 500 by 465. An episode ends with the
# third hit, or after 2,000 frames. The game runs only at 30 fps.
#
# After many wins, the original loops for ever while scattering coins. Here the scattering stops when no room
# is left.
defaults: [_game, _self_]
game: rlrun.games.monsterkong.MonsterKong
obs: pixels                # The game has no raw numbers.
pixels:
  size: 84                 # The screen is too large to learn from as it is. Up to 128, it is drawn directly
                           # at this size, which is much quicker.
options:
  python2_movement: false  # Whether to move as the original did under Python 2. Without this, the player
                           # cannot step off a ladder, and cannot win. No recording of the original covers
                           # this movement.
rewards:
  positive: 5.0            # The reward for a coin.
  negative: -25.0          # The reward for a hit by a fireball.
  win: 50.0                # The reward for reaching the princess, after which the game goes on.
  tick: 0.0                # The reward for every frame.
