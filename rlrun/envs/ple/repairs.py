"""Patches that let the original PLE games run today, and start their episodes as ours do.

Only the game object at hand is changed, never its class or its files.
"""

from typing import Any


class Repairs:
    """The base class of a game's repairs, which changes nothing."""

    def __init__(self, game: Any) -> None:
        self.game = game

    def after_reset(self) -> None:
        """Undoes the faults that `env.legacy` keeps."""

    def state(self) -> Any:
        return self.game.getGameState()


class FlappyBird(Repairs):
    def after_reset(self) -> None:
        self.game.player.vel = 0
        self.game.backdrop.x = 0  # how far the ground has scrolled


class Pixelcopter(Repairs):
    def state(self) -> Any:
        try:
            return super().state()
        except (IndexError, AttributeError):  # a gap in the cave, or no block within its sight
            return self.nearest_state()

    def nearest_state(self) -> dict[str, float]:
        """The state as our game reports it: from the nearest column, and the next block however far."""
        game, at = self.game, self.game.player.pos
        touched = [column for column in game.terrain_group if column.rect.colliderect(game.player.rect)]
        column = min(touched[:1] or game.terrain_group, key=lambda column: abs(column.pos.x - at.x))
        block = max(game.block_group, key=lambda block: block.pos.x)
        return {
            "player_y": at.y,
            "player_vel": game.player.momentum,
            "player_dist_to_ceil": at.y - column.pos.y + game.height / 4,
            "player_dist_to_floor": column.pos.y + game.height / 4 - at.y,
            "next_gate_dist_to_player": block.pos.x - at.x,
            "next_gate_block_top": block.pos.y,
            "next_gate_block_bottom": block.pos.y + block.height,
        }


class WaterWorld(Repairs):
    def after_reset(self) -> None:
        game = self.game
        game.CREEP_REWARD = [game.rewards["positive"], game.rewards["negative"]]
        while game.game_over():
            game.reset()
        for creep in game.creeps:  # those that the reset has already made
            creep.reward = game.CREEP_REWARD[game.CREEP_TYPES.index(creep.TYPE)]


class RaycastMaze(Repairs):
    def __init__(self, game: Any) -> None:
        super().__init__(game)
        cast_rays = game.draw

        def flattened() -> list[Any]:  # pygame no longer takes an array of one number as a coordinate
            columns, tops, bottoms, colours = cast_rays()
            return [columns, tops.ravel(), bottoms.ravel(), colours]

        game.draw = flattened


_BY_NAME = {kind.__name__: kind for kind in (FlappyBird, Pixelcopter, WaterWorld, RaycastMaze)}


def for_game(game: Any) -> Repairs:
    """Finds a game's repairs. A user's subclass of an original game gets that game's repairs."""
    names = [kind.__name__ for kind in type(game).__mro__ if kind.__module__.startswith("ple.games.")]
    return next((_BY_NAME[name] for name in names if name in _BY_NAME), Repairs)(game)
