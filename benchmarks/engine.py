"""The compiled engine beside the release, which had hand-written kernels and ran changes on PyTorch.

Each tree trains in one process of its own, with tracking on, and the two take turns.
"""

import contextlib
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import rlrun
from benchmarks.release import CHECKOUT, SKIPPED, python, release
from benchmarks.rivals import in_turns

TRAIN_EACH_LINE = """
import sys, rlrun
for line in sys.stdin:
    print(rlrun.train(line.split())["steps_per_second"], flush=True)
"""
BARE = "threads=1 device=cpu eval.episodes=1 eval.every=0 checkpoint.every=0 tracking.video_frames=0"
BIRD = "env=flappybird env.max_episode_steps=1000"
PENDULUM = "env=pendulum agent.warmup_steps=10"
NARROW, WIDE = "network.hidden=[64,64]", "network.hidden=[256,256]"
BFLOAT16 = "agent.precision=bfloat16"
DQN, PPO = f"agent=dqn {BIRD}", f"agent=ppo {BIRD}"
SAC, TD3 = (f"agent={agent} {PENDULUM} env.num_envs=1 agent.update_every=1" for agent in ("sac", "td3"))
SMALL_SAC = f"{SAC} {NARROW} agent.batch_size=128"

# Each has its words and its steps.
BUILT_IN = {
    "DQN 64-64": (f"{DQN} {NARROW}", 640_000),
    "DQN 256-256": (f"{DQN} {WIDE}", 96_000),
    "PPO 64-64": (f"{PPO} {NARROW}", 655_360),
    "PPO 256-256": (f"{PPO} {WIDE}", 65_536),
    "SAC 64-64": (SMALL_SAC, 8000),
    "SAC 256-256": (f"{SAC} {WIDE} agent.batch_size=256", 500),
    "TD3 64-64": (f"{TD3} {NARROW} agent.batch_size=128", 10_000),
    "TD3 256-256": (f"{TD3} {WIDE} agent.batch_size=256", 600),
}
# Each has its parent's words, its own, and its steps. The release, on PyTorch, takes a tenth of those.
CHANGES = {
    "Munchausen": (DQN, "agent._target_=tests.agents.researchers.Munchausen", 640_000),
    "Annealed": (DQN, "agent._target_=tests.agents.researchers.Annealed", 640_000),
    "Smooth": (SMALL_SAC, "agent._target_=tests.agents.researchers.Smooth", 6000),
    "Conservative": (DQN, "agent._target_=conservative.Conservative +agent.alpha=0.01", 640_000),
    "Curious": (PPO, "agent._target_=curious.Curious +agent.curiosity=1.0", 327_680),
    "A residual module": (DQN, "network._target_=benchmarks.residual.Residual", 480_000),
    "Rainbow": (f"agent=rainbow {BIRD}", "", 320_000),
}
# Each has its words and its steps. The release, on PyTorch, takes a quarter of those.
GRID = "~preset auto_defaults=false env=gym env.id=MinAtar/Breakout-v1 network=grid"
LAYERS = {
    "DQN on a grid": (f"agent=dqn {GRID}", 64_000),
    "PPO on a grid": (f"agent=ppo {GRID}", 98_304),
    "PPO with an LSTM": ("agent=ppo env=cartpole_no_velocity", 61_440),
}


@contextlib.contextmanager
def trainer(tree: Path) -> Iterator[Callable[[str, int], float]]:
    """Yields a function from words and a budget to steps a second."""
    command = python(tree, "-c", TRAIN_EACH_LINE)
    command["env"]["PYTHONPATH"] += f"{os.pathsep}{CHECKOUT}{os.pathsep}{CHECKOUT / 'examples' / 'own_loss'}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(**command, **pipes, text=True) as process:

        def speed(words: str, steps: int) -> float:
            print(BARE, words, f"train.steps={steps} output_dir={folder}", file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield speed


def built_in() -> Iterator[str]:
    """Steps a second of the built-in agents. The aim is 0.95 of the release's."""
    if (old := release()) is None:
        yield SKIPPED
        return
    with trainer(CHECKOUT) as ours, trainer(old) as theirs:
        for name, case in BUILT_IN.items():
            yield in_turns(name, partial(ours, *case), partial(theirs, *case))


def layers() -> Iterator[str]:
    """Steps a second with convolutions and with memory, beside the release, on one thread and on two."""
    if (old := release()) is None:
        yield SKIPPED
        return
    with trainer(CHECKOUT) as ours, trainer(old) as theirs:
        for name, (words, steps) in LAYERS.items():
            for threads in (1, 2) if "grid" in words else (1,):
                both = f"{words} {threads=}"
                yield in_turns(
                    f"{name}, {threads=}", partial(ours, both, steps), partial(theirs, both, steps // 4)
                )


def wide() -> Iterator[str]:
    """Steps a second at 256-256 in bfloat16, beside float32, and the scores of each on Pendulum."""
    with trainer(CHECKOUT) as ours:
        for name in "SAC 256-256", "TD3 256-256":
            words, steps = BUILT_IN[name][0], 2000
            yield in_turns(name, partial(ours, f"{words} {BFLOAT16}", steps), partial(ours, words, steps))
    for agent, precision in itertools.product(("sac", "td3"), ("agent.precision=float32", BFLOAT16)):
        words = f"agent={agent} env=pendulum {WIDE} {precision} threads=1 tracking.video_frames=0"
        with tempfile.TemporaryDirectory() as folder:
            runs = [rlrun.train(f"{words} {seed=} output_dir={folder}".split()) for seed in (200, 201, 202)]
        yield f"{agent}, {precision}: " + "; ".join(f"{run['eval']['return_mean']:.1f}" for run in runs)


def changes() -> Iterator[str]:
    """Steps a second of subclasses, a user's module and Rainbow, beside the parent and the release."""
    if (old := release()) is None:
        yield SKIPPED
        return
    with trainer(CHECKOUT) as ours, trainer(old) as theirs:
        for name, (parent, change, steps) in CHANGES.items():
            words = f"{parent} {change}"
            changed, released = partial(ours, words, steps), partial(theirs, words, steps // 10)
            others = {"the release": released}
            others |= {"its parent": partial(ours, parent, steps)} if "agent._target_" in change else {}
            yield in_turns(name, changed, **others)
