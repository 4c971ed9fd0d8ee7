"""How much of a core's arithmetic the DQN update uses."""

import itertools
import statistics
import timeit
from collections.abc import Iterator

import numpy as np

from benchmarks.matched import MATCHED

SIDE = 1024


def arithmetic() -> Iterator[str]:
    """One update at the matched setting, beside a product of large matrices on one thread."""
    import torch
    from threadpoolctl import threadpool_limits

    from rlrun.compiled.off_policy import batch_of
    from rlrun.tracking.progress import Progress
    from rlrun.training.building.compose import compose
    from rlrun.training.loop import Loop
    from rlrun.training.stop import StopRequest
    from rlrun.training.stopwatch import Stopwatch

    loop = Loop(compose(["~preset", *MATCHED["dqn"].ours.split()]))
    loop.begin_episodes()
    loop.run(50_000, np.inf, StopRequest(), Stopwatch(Progress()))
    agent = loop.agent
    net = agent.policy.net
    batches = itertools.cycle([batch_of(agent.replay.sample(), net) for _ in range(100)])
    layers = [a * b for a, b in itertools.pairwise(net.sizes)]
    # Three forward passes, the weights' gradients, and the gradients of all but the first layer's inputs.
    # Products with zero count, though kernels may skip them.
    operations = 2 * agent.settings.batch_size * (4 * sum(layers) + sum(layers[1:]))
    torch.set_num_threads(1)
    matrix = torch.rand(SIDE, SIDE)
    tasks = {
        "update": (lambda: agent.learn(next(batches)), operations, 300),
        "PyTorch": (lambda: matrix @ matrix, 2 * SIDE**3, 2),
        "NumPy": (lambda: matrix.numpy() @ matrix.numpy(), 2 * SIDE**3, 2),
    }
    rates: dict[str, list[float]] = {name: [] for name in tasks}
    with threadpool_limits(1):
        for _, (name, (task, count, times)) in itertools.product(range(30), tasks.items()):  # in turns
            rates[name].append(count * times / timeit.timeit(task, number=times) / 1e9)
    ours, *theirs = (statistics.median(each) for each in rates.values())
    yield f"the update: {operations / 1e6:.1f} MFLOP in {operations / ours / 1e3:.0f} µs, {ours:.1f} GFLOP/s"
    for name, rate in zip([*tasks][1:], theirs, strict=True):
        yield f"{name}, {SIDE} x {SIDE}: {rate:.1f} GFLOP/s, of which the update reaches {ours / rate:.0%}"
