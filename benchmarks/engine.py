"""The compiled engine beside the release, which had hand-written kernels and ran changes on PyTorch.

Each tree trains in one process of its own, with tracking on, and the two take turns.
"""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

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
