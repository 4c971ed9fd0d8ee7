"""Environments that users bring: what default settings score on them, and what workers gain."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from benchmarks.training import RLRUN

STEP_SECONDS = 0.002


class Slow(gymnasium.Wrapper[Any, Any, Any, Any]):
    """CartPole, with each step keeping a core busy for 2 ms."""

    def __init__(self) -> None:
        super().__init__(CartPoleEnv())

    def step(self, action: Any) -> Any:
        done = time.thread_time() + STEP_SECONDS
        while time.thread_time() < done:
            pass
        return super().step(action)


def trained(words: str) -> dict[str, Any] | None:
    """The run's result, or None if the agent does not take the environment."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*RLRUN, "env=gym", *words.split(), "tracking.video_frames=0", f"output_dir={folder}"]
        done = subprocess.run(command, capture_output=True, text=True)
    if "Agents that can" in done.stdout + done.stderr:
        return None
    done.check_returncode()
    return json.loads(done.stdout)


def workers() -> Iterator[str]:
    """Steps a second on an environment that computes for 2 ms a step: three runs of each, in turns."""

    def speed(count: int) -> float:
        words = f"agent=ppo env.factory={__name__}:Slow env.max_episode_steps=200 env.workers={count}"
        result = trained(f"{words} train.steps=24576 eval.every=0 eval.episodes=1")
        assert result
        return result["steps_per_second"]

    rounds = [(speed(0), speed(2)) for _ in range(3)]
    none, two = (statistics.median(column) for column in zip(*rounds, strict=True))
    each = ", ".join(f"{row[1] / row[0]:.2f}" for row in rounds)
    yield f"{two:,.0f} with two workers against {none:,.0f} with none, {two / none:.2f}x (each: {each})"


def scores() -> Iterator[str]:
    """Returns out of 10 on each case of tests/outside.py, after 100,000 steps with default settings."""
    from tests.outside import VALID

    for name in VALID:
        results = {
            agent: trained(f"agent={agent} env.id=tests.outside:{name}-v0 train.steps=100000")
            for agent in ("ppo", "dqn")
        }
        each = [f"{agent} {found['eval']['return_mean']:5.2f}" for agent, found in results.items() if found]
        yield f"{name:<18} {'   '.join(each)}"
