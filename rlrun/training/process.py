"""What a run shares with the rest of its process: the compiler, global random generators and threads."""

import contextlib
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlrun.callbacks import Callback
from rlrun.config.check import Config
from rlrun.numba_internals import event
from rlrun.streams import derive_seeds
from rlrun.tracking.progress import Progress
from rlrun.training.stop import StopRequest


class _BetweenPasses(event.Listener):
    def __init__(self, call: Callable[[], None]) -> None:
        self.call = call

    def on_start(self, happening: event.Event) -> None:
        self.call()

    def on_end(self, happening: event.Event) -> None:
        pass


def while_compiling(call: Callable[[], None]) -> contextlib.AbstractContextManager[Any]:
    """Calls this before each pass of Numba's compiler, where it is safe to raise."""
    return event.install_listener("numba:run_pass", _BetweenPasses(call))


@dataclass(frozen=True)
class Supervisor:
    """Who watches a run: a user, or a sweep."""

    progress: Progress
    stop: StopRequest = field(default_factory=StopRequest)
    callbacks: Sequence[Callback] = ()  # besides the config's. A sweep's may raise Pruned.
    uploads: bool = False  # whether it has the run synced to MLflow, as a sweep does
    pause_at: int | None = None  # the step at which the run saves, and raises Paused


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
            if torch.backends.mps.is_available():
                state["mps"] = torch.mps.get_rng_state().numpy()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        if (torch := sys.modules.get("torch")) and "torch" in state:
            torch.set_rng_state(torch.tensor(state["torch"]))
            for device, saved in enumerate(state.get("cuda", [])[: torch.cuda.device_count()]):
                torch.cuda.set_rng_state(torch.tensor(saved), device)
            if "mps" in state and torch.backends.mps.is_available():
                torch.mps.set_rng_state(torch.tensor(state["mps"]))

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

        torch.set_num_threads((config.run.threads or 1) if config.setup.engine.name == "torch" else 1)
