"""PyTorch's threads, which a run shares with the rest of its process."""

import importlib
import sys

from rlrun.garbage import never_collected
from rlrun.training.building.check import Config


def prepare_torch(config: Config) -> None:
    """Imports PyTorch if the run needs it, so that it is seeded with the rest, and sets its thread count."""
    if config.setup.engine.name != "none" and "torch" not in sys.modules:
        with never_collected():
            importlib.import_module("torch")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads((config.run.threads or 1) if config.setup.engine.name == "torch" else 1)
