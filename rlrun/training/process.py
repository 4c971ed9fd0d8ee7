"""What a run shares with the rest of its process: signals, global random generators and threads."""

import contextlib
import random
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlrun.config.check import Config
from rlrun.errors import Interrupted
from rlrun.streams import derive_seeds
from rlrun.tracking.progress import Progress


class StopRequest:
    """Turns Ctrl-C and SIGTERM into a request, which the loop honours between steps, where it can save."""

    def __init__(self) -> None:
        self.signal = 0
        self.since = 0.0

    def check(self) -> None:
        if self.signal:
            raise Interrupted(self.signal)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        signals = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        before = {number: signal.signal(number, self.receive) for number in signals}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def receive(self, number: int, frame: Any) -> None:
        if not self.signal:
            self.signal, self.since = number, time.monotonic()
        elif time.monotonic() - self.since > 1:  # a user who insists, and not a shell passing the signal on
            raise KeyboardInterrupt


@dataclass(frozen=True)
class Supervisor:
    """Who watches a run: a user, or a sweep."""

    progress: Progress
    stop: StopRequest = field(default_factory=StopRequest)
    after_evaluation: Callable[[int], None] = lambda steps: None  # may raise Pruned


class GlobalRandom:
    """The generators that dropout, noisy layers and users' own code draw from."""

    def seed(self, seed: int, purpose: str) -> None:
        first, second, third = derive_seeds(seed, f"global {purpose}", 3)
        random.seed(first)
        np.random.seed(second)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(third)

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {"python": random.getstate(), "numpy": np.random.get_state()}
        if torch := sys.modules.get("torch"):
            state["torch"] = torch.get_rng_state().numpy()
            if torch.cuda.is_initialized():
                state["cuda"] = [each.numpy() for each in torch.cuda.get_rng_state_all()]
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        if (torch := sys.modules.get("torch")) and "torch" in state:
            torch.set_rng_state(torch.tensor(state["torch"]))
            for device, saved in enumerate(state.get("cuda", [])[: torch.cuda.device_count()]):
                torch.cuda.set_rng_state(torch.tensor(saved), device)

    @contextlib.contextmanager
    def borrowed(self, seed: int, purpose: str) -> Iterator[None]:
        """Seeds the generators for a while, and then puts them back as they were."""
        before = self.state_dict()
        self.seed(seed, purpose)
        try:
            yield
        finally:
            self.load_state_dict(before)


def prepare_torch(config: Config) -> None:
    """Imports PyTorch if the run needs it, so that it is seeded with the rest, and sets its threads."""
    if config.setup.engine.name == "torch" or "torch" in sys.modules:
        import torch

        torch.set_num_threads(config.run.threads or 1)
