"""Speed beside the release and the fastest other libraries. rlrun runs by its command, with tracking on.

JAX and RLtools are optional. They are looked for in the Python that the variable PEERS names, or in this one.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.matched import MATCHED, USUAL_PPO
from benchmarks.release import CHECKOUT, SKIPPED, python, release

PEERS = os.environ.get("PEERS", sys.executable)
ROUNDS = 3
BARE = "~preset device=cpu eval.episodes=1 tracking.video_frames=0"
ALL_JAX = {
    "dqn": "agent.update_every=32 agent.batch_size=128 agent.n_step=1 agent.double=false "
    "agent.target_update=hard agent.target_every=2048 agent.warmup_steps=0 agent.replay.capacity=32000",
    "ppo": MATCHED["ppo"].ours,
}
TIME_EVALUATION = """
import rlrun, sys, time
rlrun.evaluate(sys.argv[1], ["eval.episodes=1"])  # loads the kernels
began, steps = time.perf_counter(), 100 * rlrun.evaluate(sys.argv[1], sys.argv[2:])["length_mean"]
print(steps / (time.perf_counter() - began))
"""


def output_of(tree: Path, *words: str) -> str:
    return subprocess.run(**python(tree, *words), capture_output=True, text=True, check=True).stdout


def speed(words: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        words = f"-m rlrun train --json {BARE} auto_defaults=false {words}"
        return json.loads(output_of(CHECKOUT, *words.split(), f"output_dir={folder}"))["steps_per_second"]


def peer_speed(executable: str, words: str) -> float:
    """The last thing that a peer prints is its steps a second."""
    command = [executable, "-m", *f"benchmarks.{words}".split()]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def lacks(module: str) -> bool:
    return subprocess.run([PEERS, "-c", f"import {module}"], capture_output=True, check=False).returncode != 0


def in_turns(
    name: str, ours: Callable[[], float], *peer: Callable[[], float], **peers: Callable[[], float]
) -> str:
    """Beside one peer, or beside several that have names."""
    timers = dict(zip([""], peer, strict=False)) | peers
    rounds = [[timer() for timer in (ours, *timers.values())] for _ in range(ROUNDS)]
    mine, *others = (statistics.median(column) for column in zip(*rounds, strict=True))
    parts = []
    for column, (label, other) in enumerate(zip(timers, others, strict=True), 1):
        each = ", ".join(f"{row[0] / row[column]:.2f}" for row in rounds)
        parts.append(f"against {f'{label} {other:,.0f}'.strip()}, {mine / other:.2f}x (each: {each})")
    return f"{name}: {mine:,.0f} {'; '.join(parts)}"


def evaluation() -> Iterator[str]:
    """Steps a second over 100 games of the release's best bird, beside the release."""
    if (old := release()) is None:
        yield SKIPPED
        return
    with tempfile.TemporaryDirectory() as folder:
        trained = output_of(old, "-m", "rlrun", "train", "--json", f"output_dir={folder}")
        run = json.loads(trained)["run_dir"]

        def evaluating(tree: Path, threads: int) -> float:
            return float(output_of(tree, "-c", TIME_EVALUATION, run, f"{threads=}"))

        for threads in 1, 2:
            timers = (partial(evaluating, tree, threads) for tree in (CHECKOUT, old))
            yield in_turns(f"evaluating, {threads=}", *timers)


def all_jax() -> Iterator[str]:
    """Steps a second on CartPole, beside a loop that is all JAX."""
    if lacks("gymnax, optax"):
        yield "skipped: it needs jax, gymnax and optax"
        return
    for agent, settings in ALL_JAX.items():
        words = f"agent={agent} env=cartpole env.num_envs=32 {settings} train.steps=2048000"
        yield in_turns(agent, partial(speed, words), partial(peer_speed, PEERS, f"peer_jax {agent} 2048000"))


def rltools() -> Iterator[str]:
    """Steps a second on Gymnasium's Pendulum, with an update each step, beside RLtools with MKL."""
    if lacks("rltools"):
        yield "skipped: it needs rltools[mkl], gymnasium and a C++ compiler"
        return
    for agent in "sac", "td3":
        for width, batch, steps, threads in (64, 128, 30_000, 1), (256, 256, 3000, 1), (256, 256, 3000, 2):
            words = f"agent={agent} env=pendulum env.num_envs=1 train.steps={steps}"
            words += f" network.hidden=[{width},{width}] agent.batch_size={batch} agent.warmup_steps={batch}"
            ours = partial(speed, f"{words} agent.update_every=1 threads={threads}")
            peer = f"peer_rltools {agent} {width} {batch} {steps} {threads}"
            yield in_turns(f"{agent} {width}-{width}, {threads=}", ours, partial(peer_speed, PEERS, peer))


def mujoco() -> Iterator[str]:
    """Steps a second of the usual PPO on HalfCheetah-v5, beside Stable-Baselines3."""
    words = f"agent=ppo env=gym env.id=HalfCheetah-v5 env.num_envs=1 {USUAL_PPO.ours} train.steps=204800"
    theirs = partial(peer_speed, sys.executable, "peer ppo halfcheetah 20480")
    yield in_turns("ppo", partial(speed, words), theirs)
