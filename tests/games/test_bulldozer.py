import numpy as np
import pytest

from rlrun.envs.builtin.batch import Batch
from rlrun.games.bulldozer import HOLE, Bulldozer
from rlrun.games.game import Runner
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate

UP, DOWN, LEFT, RIGHT = range(4)


@pytest.mark.parametrize(
    ("column", "move", "after", "reward"),
    [
        ("..2D", UP, ".2D.", 2),
        ("D1..", DOWN, ".D1.", -1),
        (".22D", UP, ".4D.", 2),
        (".23D", UP, ".23D", 0),
        ("1D..", UP, "1D..", 0),
        ("D...", UP, "D...", 0),
        ("oD..", UP, "oD..", 0),
        ("o1D.", UP, ".D..", 11),
        ("o3D.", UP, "2D..", 13),
    ],
)
def test_pushes_by_hand(column, move, after, reward):
    def cells(text):
        return [HOLE if cell == "o" else int(cell) if cell.isdigit() else 0 for cell in text]

    games = Batch(Bulldozer(), Runner(), 1)
    games.states["board"][0, :4, 0], games.states["row"] = cells(column), column.index("D")
    assert games.press(np.ones(1, bool), np.array([move]))[0] == reward
    assert (games.states["board"][0, :4, 0].tolist(), games.states["row"]) == (cells(after), after.index("D"))


@pytest.mark.slow
def test_random_play():
    config = compose(["agent=random", "env=bulldozer", "eval.episodes=4000"])
    score = evaluate(config.new_policy(), config)
    assert score["return_mean"] == pytest.approx(3.4, abs=0.4)
    assert score["metrics"]["score"] == pytest.approx(0.14, abs=0.03)


def beam_search(start, width=3000):
    """The return of the first way found to fill every hole, and its moves."""
    games, states = Batch(Bulldozer(), Runner(), 1), start
    for moves in range(1, 41):
        games.states, games.streams = states.repeat(4), np.resize(games.streams, 4 * len(states))
        over = games.press(np.ones(4 * len(states), bool), np.tile(np.arange(4), len(states)))[1]
        if over.any():
            return games.states["score"][over].max(), moves
        cells = games.states["board"].reshape(len(over), -1)
        keys = (
            cells @ np.random.default_rng(0).integers(2**55, size=64)
            + 8 * games.states["row"]
            + games.states["column"]
        )
        states = games.states[np.unique(keys, return_index=True)[1]]
        # Soil is best near the holes, and lost in a side column or the bottom row.
        rows, columns = np.indices((8, 8))
        far = rows + abs(columns - 3.5) + 100 * ((rows == 7) | (columns % 7 == 0))
        left = (states["board"].clip(0) * far).sum(axis=(1, 2)) - 4 * states["filled"]
        states = states[np.argsort(left, kind="stable")[:width]]
    return None, None


def test_all_six_starts_can_be_cleared():
    games = Batch(Bulldozer(), Runner(), 100)
    games.seed(range(100))
    starts = np.unique(games.states["board"], axis=0, return_index=True)[1]
    assert len(starts) == 6
    for index in starts:
        earned, moves = beam_search(games.states[[index]])
        assert earned in (102, 108)
        assert moves <= 32


def test_the_original_network_and_rate_are_config():
    config = compose(
        [
            "env=bulldozer",
            "env.obs=pixels",
            "network=bulldozer",
            "preset=dqn_bulldozer_original",
            "device=cpu",
        ]
    )
    weights = config.new_policy().net.state_dict()
    assert config.setup.obs_space.shape == (4, 40, 40)
    assert weights["dense0.weight"].shape == (256, 6400) and "conv_norm2.running_mean" in weights
    assert (
        np.abs(weights["dense0.weight"]).max() <= 0.02 and (weights["conv0.bias"] == np.float32(0.01)).all()
    )
    clock = type("Clock", (), {"updates": 199_999})
    before, clock.updates = config.run.schedule.lr.at(clock), 200_000
    assert (before, config.run.schedule.lr.at(clock)) == (1, 0.1)
