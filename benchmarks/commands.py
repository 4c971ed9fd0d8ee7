"""Every command and Python function, on a small input and on large ones, to find those that scale badly."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

import rlrun
from benchmarks.release import CHECKOUT, python


class Ring(gymnasium.Env[Any, Any]):
    """Any number of states in a circle, which cost nothing to step through."""

    def __init__(self, states: int = 10, actions: int = 2, metrics: int = 0) -> None:
        self.observation_space, self.action_space, self.states = Discrete(states), Discrete(actions), states
        self.names = [f"metric_{number}" for number in range(metrics)]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(self.states))
        return self.state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self.state = (self.state + 2 * int(action) - 1) % self.states
        return self.state, float(action == 1), False, False, dict.fromkeys(self.names, float(self.state))


RING = f"env=gym env.factory={__name__}:Ring env.max_episode_steps=50 train.steps=20000"
RUNS = {
    "small": "env=cartpole train.steps=2000",
    "a million episodes": "agent=a2c env=cartpole env.num_envs=256 agent.update_every=4096 "
    "env.max_episode_steps=5 train.steps=5000000",
    "a wide network": "env=cartpole network.hidden=[2048,2048] train.steps=1200 agent.warmup_steps=1000",
    "5,000 logs": "env=cartpole ~preset env.num_envs=32 train.steps=160000 tracking.every=32 eval.episodes=5",
    "50,000 evaluation episodes": "env=catcher train.steps=2000 env.max_episode_steps=10 eval.episodes=50000",
    "ten states": f"agent=q_learning {RING}",
    "a million states": f"agent=q_learning {RING} env.options.states=1000000",
    "2,000 actions": f"agent=ppo {RING} env.options.actions=2000",
    "200 metrics": f"agent=ppo {RING} env.options.metrics=200",
    "1,000 environments": f"agent=ppo {RING} env.num_envs=1000",
}


def _seconds(action: Callable[[], object]) -> str:
    began = time.perf_counter()
    action()
    return f"{time.perf_counter() - began:.2f}"


def _times(words: str, folder: Path) -> Iterator[tuple[str, str]]:
    def command(line: str) -> str:
        arguments = python(CHECKOUT, "-m", "rlrun", *line.split())
        return _seconds(lambda: subprocess.run(**arguments, cwd=folder, capture_output=True, check=True))

    yield "check KEY=VALUE", command(f"check {words}")
    yield "train", command(f"train {words}")
    run, trusted = next(folder.glob("outputs/runs/*")), "latest --allow-import"
    lines = [f"check {trusted}", f"eval {trusted}", "report latest", "list runs", "sync --all"]
    for line in [*lines, *[f"export {trusted} --onnx policy.onnx"] * ("q_learning" not in words)]:
        yield line.split()[0], command(line)
    steps = rlrun.results(folder / "outputs")["steps"].item()
    yield "resume", command(f"resume {trusted} train.steps={steps + 8}")
    yield "rlrun.history", _seconds(lambda: rlrun.history(run))
    yield "rlrun.results", _seconds(lambda: rlrun.results(folder / "outputs"))
    yield "rlrun.evaluate", _seconds(lambda: rlrun.evaluate(run, allow_import=True))
    yield "rlrun.load_policy", _seconds(lambda: rlrun.load_policy(run))
    policy = rlrun.load_policy(run)
    obs = 0 if RING in words else np.zeros(6 if "catcher" in words else 4, np.float32)
    policy(obs)
    yield "1,000 calls of a policy", _seconds(lambda: [policy(obs) for _ in range(1000)])
    yield "clean", command("clean --yes")


def every_command() -> Iterator[str]:
    """Seconds for each, on a small run and on runs that are large in one way."""
    for name, words in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            yield f"{name}: " + ", ".join(map(" ".join, _times(words, Path(folder))))
