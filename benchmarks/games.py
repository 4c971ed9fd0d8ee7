"""The games' own speed under random actions, observations and resets included, beside the original's."""

import importlib.util
import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np

from rlrun.envs.builtin.game import GameSpec
from rlrun.envs.builtin.registered import game_spec
from rlrun.envs.ids import GAMES

BATCH = 1024
SECONDS = 0.6  # for each figure
ROW = "{:<12} {:<9} {:>12} {:>9} {:>8}"


def calls_per_second(call: Callable[[], None]) -> float:
    call()  # compiles, or loads from the cache
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < SECONDS:
        call()
        calls += 1
    return calls / elapsed


def ours(spec: GameSpec) -> float:
    envs, everyone = spec.build(BATCH, "train"), np.ones(BATCH, np.bool_)
    actions = itertools.cycle(np.random.default_rng(0).integers(len(spec.action_names), size=(1000, BATCH)))
    envs.reset(range(BATCH))

    def step() -> None:
        envs.restart(envs.step(next(actions), everyone))

    return BATCH * calls_per_second(step)


def theirs(spec: GameSpec) -> float:
    """PLE's own runner, called directly. Its screen is made grey, but never resized as ours can be."""
    from rlrun.envs.ple.backend import original_recipe
    from rlrun.envs.ple.original import Original

    original = Original(
        original_recipe(spec.game, spec.instance, spec.runner, spec.frame_skip, spec.num_steps), 0
    )
    runner = original.runner
    observe = runner.getScreenGrayscale if spec.obs == "pixels" else original.repairs.state
    choices = np.random.default_rng(0).integers(len(original.keys), size=100_000)
    keys = itertools.cycle([original.keys[choice] for choice in choices])

    def step() -> None:
        runner.act(next(keys))
        observe()
        if runner.game_over():
            runner.reset_game()

    with original.desk.in_use():
        return calls_per_second(step)


def frame_rates() -> Iterator[str]:
    """Frames a second in a batch of 1,024, beside one game of the original PLE."""
    have_ple = importlib.util.find_spec("ple") is not None
    if not have_ple:
        yield "no comparison: the original `ple` is not importable"
    yield ROW.format("game", "obs", "rlrun", "PLE", "ratio")
    cases = [(name, "features") for name, entry in GAMES.items() if entry.obs == "features"]
    for name, obs in cases + [(name, "pixels") for name in GAMES]:
        spec = game_spec(name, {"obs": obs, "frame_stack": 1})
        speed, peer = ours(spec), theirs(spec) if have_ple else None
        comparison = (f"{peer:,.0f}", f"{speed / peer:,.1f}x") if peer else ("-", "-")
        yield ROW.format(name, obs, f"{speed:,.0f}", *comparison)
