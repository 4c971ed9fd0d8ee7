"""Learning from pixels beside Stable-Baselines3."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.matched import ATARI
from benchmarks.rivals import in_turns
from benchmarks.training import ours, theirs
from rlrun.errors import UserError
from rlrun.networks.engine import Engine
from rlrun.networks.spec import Shape
from rlrun.training.building.compose import compose

SCREENS = {
    rom: f"env=atari env.id={rom}" for rom in ("pong", "breakout", "seaquest", "space_invaders", "enduro")
}
SCREENS["flappybird"] = "env=flappybird env.obs=pixels ~preset"


def atari() -> Iterator[str]:
    """Steps a second on Pong: the medians of three runs, taken in turns with Stable-Baselines3's."""
    for agent in ATARI:
        ours(agent, "atari", "torch", "train.steps=1024")  # compiles
        yield in_turns(agent, partial(ours, agent, "atari", "torch"), partial(theirs, agent, "atari"))


def cuda() -> Iterator[str]:
    """The comparison on pixels, with both libraries on a GPU."""
    import torch

    if not torch.cuda.is_available():
        yield "skipped: PyTorch finds no GPU"
        return
    for agent in ATARI:
        timer = partial(ours, agent, "atari", "torch", "device=cuda")
        timer("train.steps=1024")  # compiles
        yield in_turns(agent, timer, partial(theirs, agent, "atari", "cuda"))


def bfloat16() -> Iterator[str]:
    """Steps a second on Pong, in bfloat16 and in float32: the medians of three runs, taken in turns."""
    try:
        compose(["env=atari", "device=cpu", "agent.precision=bfloat16"])
    except UserError as error:
        yield f"skipped: {error}"
        return
    for agent in ATARI:
        timer = partial(ours, agent, "atari", "torch")
        timer("train.steps=1024")  # compiles
        yield in_turns(agent, partial(timer, "agent.precision=bfloat16"), timer)


def played(words: str) -> np.ndarray:
    """256 observations from random play, in no order, as a batch from replay has them."""
    rng, seen = np.random.default_rng(0), []
    with contextlib.closing(compose(words.split()).env.build(4, "train")) as envs:
        envs.reset(range(4))
        for _ in range(640):
            step = envs.step(rng.integers(envs.action_space.n, size=4), np.ones(4, np.bool_))
            seen.append(step.obs)
            if step.ended.any():
                envs.restart(step)
    return rng.permutation(np.concatenate(seen[9::10]))


def equal_patches() -> Iterator[str]:
    """How many times quicker `network.reuse_patches` makes a pass forward and back, on one thread."""
    import torch

    torch.set_num_threads(1)
    config = compose(["env=atari", "device=cpu"])
    nets = [
        Engine().network(replace(config.setup.network, reuse_patches=reuse), Shape(config.setup.layout, 6), 0)
        for reuse in (False, True)
    ]

    def seconds(net: torch.nn.Module, images: torch.Tensor) -> float:
        began = time.thread_time()
        net(images).square().sum().backward()
        return time.thread_time() - began

    for name, words in SCREENS.items():
        images, gains = torch.from_numpy(played(words)), []
        for size in 32, 256:
            plain, reusing = np.min([[seconds(net, images[:size]) for net in nets] for _ in range(6)], axis=0)
            gains.append(f"{plain / reusing:.1f}x for a batch of {size}")
        yield f"{name}: {', '.join(gains)}"
