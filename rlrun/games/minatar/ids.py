"""MinAtar's games under the package's Gymnasium ids."""

from rlrun.games.minatar import asterix, breakout, freeway, seaquest, space_invaders
from rlrun.games.minatar.game import ACTIONS

GAMES = {
    "Asterix": asterix.GAME,
    "Breakout": breakout.GAME,
    "Freeway": freeway.GAME,
    "Seaquest": seaquest.GAME,
    "SpaceInvaders": space_invaders.GAME,
}
# Each id's game, and what its actions mean.
IDS = {
    f"MinAtar/{name}-v{version}": (game, meanings)
    for name, game in GAMES.items()
    for version, meanings in enumerate([ACTIONS, game.minimal_actions])
}
STICKINESS = 0.1  # how often the last action is taken in place of the one that is given
