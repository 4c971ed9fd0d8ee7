"""Environments that users bring: what default settings score on them, and what workers gain."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

from benchmarks.rivals import in_turns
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

    def speed(words: str) -> float:
        words += f" env.factory={__name__}:Slow env.max_episode_steps=200 eval.every=0 eval.episodes=1"
        result = trained(words)
        assert result
        return result["steps_per_second"]

    ppo = "agent=ppo train.steps=16384 env.workers="
    yield in_turns("two workers, against none", partial(speed, f"{ppo}2"), partial(speed, f"{ppo}0"))
    dqn = "agent=dqn agent.engine=torch agent.update_every=1 agent.warmup_steps=128 train.steps=4096"
    timers = (partial(speed, f"{dqn} env.workers=1 agent.overlap={overlap}") for overlap in (True, False))
    yield in_turns("agent.overlap, against without", *timers)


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
