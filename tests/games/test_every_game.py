"""What must hold for every game that has a file in conf/env."""

import dataclasses
import json
import math
from pathlib import Path

import numpy as np
import pytest
import yaml

from rlrun.config.parsing import parse
from rlrun.envs.builtin.batch import Batch
from rlrun.games.game import Game, Runner, rules_record
from rlrun.games.screen import Screen
from rlrun.importing import import_class
from tests.games.traces import DATA, needs_traces

FOLDER = Path(__file__).parents[2] / "conf" / "env"
CONFIGS = {path.stem: yaml.safe_load(path.read_text()) for path in sorted(FOLDER.glob("*.yaml"))}
GAMES = {
    name: import_class(config["game"], "game", Game)
    for name, config in CONFIGS.items()
    if "_game" in config.get("defaults", ())
}

QUICK = ("flappybird", "snake")  # each game takes seconds to compile with all its views

pytestmark = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in GAMES]
)


def seeded(game, seeds, **runner):
    games = Batch(game, Runner(**runner), len(seeds))
    games.seed(seeds)
    return games


def random_episodes(game, count, frame_cap):
    """Returns and lengths, played as the recorded ones were: with the original's faults, after a reset."""
    games, rng = seeded(game, range(count), legacy=True), np.random.default_rng(0)
    for _ in range(2):  # only the second counts, since an episode can inherit from the one before
        games.restart(np.ones(count, bool))
        returns, lengths, playing = np.zeros(count), np.zeros(count), ~games.states["over"]
        for _ in range(frame_cap):
            rewards, over = games.press(playing, rng.integers(len(game.actions), size=count))
            returns += rewards
            lengths += playing
            playing &= ~over
            if not playing.any():
                break
    return {"return": returns, "length": lengths}


@needs_traces
@pytest.mark.slow
def test_random_play_scores_and_lasts_as_in_the_original(name):
    recorded = json.loads((DATA / "random-play.json").read_text())["games"].get(name)
    if recorded is None:
        pytest.skip("not one of PLE's games")
    count = 4 * recorded["episodes"]
    for figure, ours in random_episodes(GAMES[name](), count, recorded["frame_cap"]).items():
        error = math.hypot(recorded[f"{figure}_sem"], ours.std() / math.sqrt(count))
        assert abs(ours.mean() - recorded[f"{figure}_mean"]) <= 3.5 * error, figure


def history(game, seeds, actions, watched):
    """All that the watched game shows while the batch plays, each game starting again when it ends."""
    games, everyone = seeded(game, seeds), np.ones(len(seeds), bool)
    screen = Screen(size=16)
    outs = {"pixels": np.zeros((len(seeds), 16, 16), np.uint8)}
    outs |= {view: np.zeros((len(seeds), size), np.float32) for view, (size, _) in game.views().items()}
    seen = []
    for step, row in enumerate(actions):
        rewards, over = games.press(everyone, row)
        seen.append((rewards[watched], over[watched], games.states[watched : watched + 1].tobytes()))
        games.restart(over)
        if step % 100 == 0:
            for view, out in outs.items():
                games.observer(view, screen)(everyone, out)
                seen.append(out[watched].tolist())
    return seen


def test_a_game_plays_the_same_alone_as_in_a_batch(name):
    game = GAMES[name]()
    actions = np.random.default_rng(0).integers(len(game.actions), size=(601, 64))
    own_actions = actions[:, 37:38].copy()
    alone = history(game, [37], own_actions, watched=0)
    assert alone == history(game, range(64), actions, watched=37)
    assert alone != history(game, [38], own_actions, watched=0)


@pytest.mark.parametrize("grey", [True, False])
@pytest.mark.parametrize("size", [None, 21, 84])
def test_pixels_are_the_means_of_blocks_of_the_screen(name, grey, size):
    games, screen = seeded(GAMES[name](), [0]), Screen(grey, size)
    picture = games.render(0).astype(float)
    out = np.zeros((1, *screen.shape(*picture.shape[:2])), np.uint8)
    games.observer("pixels", screen)(np.ones(1, bool), out)
    for axis, count in enumerate(out.shape[1:3]):
        starts = np.arange(count) * picture.shape[axis] // count
        picture = np.add.reduceat(picture, starts, axis) / np.add.reduceat(
            np.ones_like(picture), starts, axis
        )
    expected = picture @ [0.21, 0.72, 0.07] if grey else picture
    assert np.abs(out[0] - expected).max() <= 0.5 + 1e-9


def test_the_config_holds_the_games_defaults(name):
    game, options, rewards = GAMES[name], CONFIGS[name].get("options", {}), CONFIGS[name]["rewards"]
    assert options.keys() == {field.name for field in dataclasses.fields(game)}
    assert parse(game, options) == game()
    assert rewards.items() <= game.rewards.items()


def test_the_config_explains_itself(name):
    description, *lines = (FOLDER / f"{name}.yaml").read_text().splitlines()
    assert description.startswith("# ")
    assert [line for line in lines if line.startswith("  ") and " # " not in line] == []


def test_the_figures_are_state_fields_and_include_a_score(name):
    game = GAMES[name]
    assert "score" in game.figures
    assert set(game.figures.values()) <= set(game.state.names)


def test_one_compiled_game_serves_other_options(name):
    game = GAMES[name]
    # Whole numbers stand in for real ones, as they may when a game is built in Python.
    whole = {key: math.ceil(value) for key, value in vars(game()).items() if isinstance(value, float)}
    other = rules_record(game(**whole), Runner(legacy=True, rewards={"tick": 1}))
    assert other.dtype == rules_record(game(), Runner()).dtype
