# Collect coins, dodge fireballs and climb to the princess.
defaults: [_game, _self_]
game: rlrun.games.monsterkong.MonsterKong
obs: pixels                # the game has no raw numbers
pixels:
  size: 84                 # the screen is too large to learn from as it is
options:
  python2_movement: false  # move as the original did under Python 2; without this the game cannot be won
rewards:
  positive: 5.0            # a coin
  negative: -25.0          # a hit by a fireball
  win: 50.0                # reaching the princess, after which the game goes on
  tick: 0.0                # every frame
