"""The random generators that a run shares with the rest of its process."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.compiler.streams import derive_seeds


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
    def fork_rng(self, seed: int, purpose: str) -> Iterator[None]:
        """Seeds the generators for the duration of the block, and then restores their state."""
        before = self.state_dict()
        self.seed(seed, purpose)
        try:
            yield
        finally:
            self.load_state_dict(before)
