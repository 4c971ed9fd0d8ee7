"""Replays traces recorded from the original PLE through our compiled games.

The traces are not ours to ship. They are looked for in RLRUN_PLE_DATA, or else in ../shared/ple.
"""

import gzip
import json
import os
import zlib
from pathlib import Path

import numpy as np
import pytest
from numba import types
from numba.extending import overload

from rlrun.compiler.jit import specialise
from rlrun.compiler.streams import integer, uniform
from rlrun.envs.builtin import batch
from rlrun.games.game import Runner

DATA = Path(os.environ.get("RLRUN_PLE_DATA", Path(__file__).parents[3] / "shared" / "ple"))
needs_traces = pytest.mark.skipif(not DATA.is_dir(), reason="the data recorded from PLE is not here")

# A tape stands in for a random stream. It is an array: a cursor, then (is an integer, low, high, value) rows.


@overload(uniform)
def _uniform_from_tape(rng, low, high):
    def draw(rng, low, high):
        at = 1 + 4 * int(rng[0])
        if at >= len(rng) or rng[at] != 0 or abs(rng[at + 1] - low) + abs(rng[at + 2] - high) > 1e-9:
            raise AssertionError("the game drew a real that is not the tape's next draw")
        rng[0] += 1
        return rng[at + 3]

    return draw if isinstance(rng, types.Array) else None


@overload(integer)
def _integer_from_tape(rng, low, high):
    def draw(rng, low, high):
        at = 1 + 4 * int(rng[0])
        if at >= len(rng) or rng[at] != 1 or rng[at + 1] != low or rng[at + 2] != high:
            raise AssertionError("the game drew an integer that is not the tape's next draw")
        rng[0] += 1
        return int(rng[at + 3])

    return draw if isinstance(rng, types.Array) else None


def make_tape(draws):
    numbers = [number for kind, *rest in draws for number in (kind == "int", *rest)]
    return np.array([[0, *numbers]], np.float64)


def assert_same(ours, theirs, tolerance, where):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for key in theirs:
            assert_same(ours[key], theirs[key], tolerance, f"{where}, {key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), where
        for index, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            assert_same(a, b, tolerance, f"{where}[{index}]")
    elif isinstance(theirs, str):
        assert ours == theirs, where
    else:
        assert abs(float(ours) - theirs) <= tolerance, f"{where}: {ours} != {theirs}"


def replay(name, game_class, load, dump, tolerance=1e-9):
    """Checks every line of a trace from the state on the line before, and returns how many steps it checked.

    `load(s, state)` writes a trace's state into one of our records, and `dump(s)` reads it back.
    """
    start = specialise(batch._start_all, start=game_class.start)
    press = specialise(batch._press_all, frame=game_class.frame)
    chosen, steps = np.ones(1, bool), 0
    with gzip.open(DATA / "traces" / f"{name}.jsonl.gz", "rt") as file:
        lines = [json.loads(line) for line in file]
    for number, line in enumerate(lines, 1):
        where = f"{name} line {number}"
        if line["type"] == "header":
            game, runner = game_class(**line["options"]), line["runner"]
            assert len(game.actions) == len(line["actions"])
            games = batch.Batch(game, Runner(runner["fps"], True, runner["reward_values"]), 1)
            s = games.states[0]
            continue
        if line["type"] != "load":
            tape = make_tape(line["draws"])
            if line["type"] == "step":
                action, repeats = np.array([line["action"]]), (runner["frame_skip"], runner["num_steps"])
                rewards, over = np.zeros(1), np.zeros(1, bool)
                press(games.states, games.rules, tape, chosen, action, *repeats, rewards, over)
                assert_same(rewards[0], line["reward"], 1e-9, f"{where}, reward")
                steps += 1
            else:
                start(games.states, games.rules, tape, chosen, np.zeros(1, game.state), line["type"] == "new")
            assert tape[0, 0] == len(line["draws"]), f"{where}: draws were left unused"
            assert_same(dump(s) | {"score": s["score"]}, line["state"], tolerance, where)
            assert s["over"] == line["game_over"], where
            if line["obs"] is not None:
                raw = np.full(game.raw_size(), np.nan)
                game.observe(s, games.rules[0], raw)
                assert_same(raw, game.raw_from_ple(line["obs"]), tolerance, f"{where}, obs")
            if "screen_crc" in line:
                assert zlib.crc32(games.render(0).transpose(1, 0, 2).tobytes()) == line["screen_crc"], where
        load(s, line["state"])
        s["score"], s["over"] = line["state"]["score"], line["game_over"]
    return steps
