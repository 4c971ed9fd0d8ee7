"""Games that are drawn straight at an agent's size give the bytes that drawing in full and resizing do."""

from dataclasses import dataclass

import numpy as np
import pytest

from rlrun.envs.builtin.batch import Batch
from rlrun.games.flappybird import FlappyBird
from rlrun.games.game import Runner
from rlrun.games.monsterkong import MonsterKong
from rlrun.games.screen import Screen, photograph

COUNT = 6


def assert_same_pixels(game, screen, stir):
    """Plays at random, with some games sitting out each frame. `stir` brings rare states about."""
    assert game.direct_camera(screen, COUNT)
    games, rng, art = Batch(game, Runner(), COUNT), np.random.default_rng(0), game.art()
    games.seed(range(COUNT))
    observe, canvas = games.observer("pixels", screen), np.zeros((game.height, game.width), np.uint32)
    found, expected = np.zeros((2, COUNT, *screen.shape(game.height, game.width)), np.uint8)
    for step in range(80):
        chosen = rng.random(COUNT) < 0.8
        games.restart(games.press(chosen, rng.integers(len(game.actions), size=COUNT), 1 + step % 7)[1])
        stir(games, rng)
        observe(chosen, found)
        for i in np.flatnonzero(chosen):
            game.draw(games.states[i], games.rules[0], art, canvas)
            photograph(canvas, screen.planes(expected[i]))
        assert np.array_equal(found, expected), step


def anywhere(games, rng):
    """Half of the games have the bird and the pipes thrown about: over each other, and off the screen."""
    states, r = games.states[: COUNT // 2], games.rules[0]
    states["y"] = rng.uniform(-40, r["height"] + 10, len(states))
    states["pipe_x"] = rng.uniform(-40, r["width"] + 40, (len(states), 3))
    states["gap_top"] = rng.choice(
        [r["highest_gap"], r["lowest_gap"] // 2, r["lowest_gap"]], (len(states), 3)
    )


@pytest.mark.parametrize(
    ("game", "screen"),
    [
        (FlappyBird(), Screen(size=84)),
        (FlappyBird(), Screen(grey=False, size=47)),
        (FlappyBird(), Screen(size=5)),
        (FlappyBird(128, 128, pipe_gap=3), Screen(size=128)),
        (FlappyBird(601, 150, pipe_gap=94), Screen(size=33)),
    ],
)
@pytest.mark.slow
def test_flappybird(game, screen):
    assert_same_pixels(game, screen, anywhere)


def eventful(games, rng):
    """The first game keeps winning, which adds monsters and coins. The second keeps starting again."""
    if rng.random() < 0.1:
        games.states["y"][0] = 50
        games.restart(np.arange(COUNT) == 1)
    games.states["lives"][2] = 3


@pytest.mark.parametrize("screen", [Screen(size=84), Screen(grey=False, size=48), Screen(size=6)])
@pytest.mark.slow
def test_monsterkong(screen):
    assert_same_pixels(MonsterKong(), screen, eventful)


@pytest.mark.parametrize("screen", [Screen(), Screen(size=4), Screen(size=129)])
def test_other_sizes_are_drawn_in_full(screen):
    assert FlappyBird().direct_camera(screen, 1) is None and MonsterKong().direct_camera(screen, 1) is None


@pytest.mark.slow
@pytest.mark.parametrize("game", [FlappyBird, MonsterKong])
def test_a_subclass_shows_its_own_art(game):
    @dataclass(frozen=True)
    class Dimmed(game):
        def art(self):
            return tuple(image & np.uint32(0xFF3F3F3F) for image in super().art())

    games, out = Batch(Dimmed(), Runner(), 1), np.zeros((1, 84, 84), np.uint8)
    games.seed([0])
    games.observer("pixels", Screen(size=84))(np.ones(1, bool), out)
    assert 0 < out.max() <= 0x3F
