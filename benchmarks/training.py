"""Training speed beside Stable-Baselines3. rlrun is timed through its command, with tracking on."""

import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.matched import ATARI, MATCHED

RLRUN = [sys.executable, "-m", "rlrun", "train", "--json"]
HAVE_PLE = importlib.util.find_spec("ple") is not None
ATARI_STEPS = {"dqn": 5120, "ppo": 10_240}
ROW = "{:<6} {:<11} {:<9} {:>9} {:>9} {:>7}"


def theirs(agent: str, env: str, device: str = "cpu") -> float:
    steps = {"flappybird": 41_000, "cartpole": 82_000, "pendulum": 2000}.get(env) or ATARI_STEPS[agent]
    command = [sys.executable, "-m", "benchmarks.peer", agent, env, str(steps), device]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])


def ours(agent: str, env: str, engine: str, *more: str) -> float:
    steps = 2_000_000 if engine == "compiled" else 2000 if env == "pendulum" else 200_000
    matched = MATCHED[agent]
    words = f"agent={agent} env={env} ~preset auto_defaults=false agent.engine={engine} device=cpu"
    words += f" env.num_envs={matched.envs} {matched.ours}"
    words += f" train.steps={steps} eval.episodes=1 env.max_episode_steps={200 if env == 'pendulum' else 500}"
    words += " tracking.video_frames=0"
    if env == "atari":
        words = f"agent={agent} env=atari env.sticky=0 device=cpu {ATARI[agent].ours}"
        words += f" train.steps={ATARI_STEPS[agent]}"
        words += " eval.episodes=1 eval.every=0 checkpoint.every=0 tracking.video_frames=0"
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [*RLRUN, *words.split(), *more, f"output_dir={folder}"], capture_output=True, check=True
        )
    return json.loads(done.stdout)["steps_per_second"]


def compare(cases: list[tuple[str, str, str]]) -> Iterator[str]:
    yield ROW.format("agent", "env", "engine", "rlrun", "SB3", "ratio")
    for agent, env, engine in cases:
        if env == "flappybird" and not HAVE_PLE:
            yield f"{agent:<6} {env:<11} skipped: the original `ple` is not importable"
            continue
        speed, peer = ours(agent, env, engine), theirs(agent, env)
        yield ROW.format(agent, env, engine, f"{speed:,.0f}", f"{peer:,.0f}", f"{speed / peer:.1f}x")


def dqn() -> Iterator[str]:
    """Steps a second at the matched setting: the medians of three runs, taken in turns with the peer's."""
    variants = {"flappybird": [[]] * HAVE_PLE, "cartpole": [[], ["env.compiled=false"]]}
    for env, settings in variants.items():
        if not settings:
            yield f"{env} skipped: the original `ple` is not importable"
            continue
        rounds = [
            [theirs("dqn", env), *(ours("dqn", env, "compiled", *more) for more in settings)]
            for _ in range(3)
        ]
        peer, *speeds = (statistics.median(column) for column in zip(*rounds, strict=True))
        for column, (more, speed) in enumerate(zip(settings, speeds, strict=True), 1):
            each = ", ".join(f"{row[column] / row[0]:.1f}" for row in rounds)
            name = " ".join([env, *more])
            yield f"{name}: {speed:,.0f} against {peer:,.0f}, {speed / peer:.1f}x (each: {each})"


def compiled_engine() -> Iterator[str]:
    """Steps a second of the other agents on the compiled engine."""
    return compare(
        [(agent, env, "compiled") for agent in ("ppo", "a2c") for env in ("flappybird", "cartpole")]
    )


def torch_engine() -> Iterator[str]:
    """Steps a second on the PyTorch engine."""
    return compare(
        [(agent, "cartpole" if agent in ("dqn", "ppo", "a2c") else "pendulum", "torch") for agent in MATCHED]
    )
