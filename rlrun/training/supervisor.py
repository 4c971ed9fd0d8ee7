"""Who watches a run, and how they can stop it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rlrun.callbacks import Callback
from rlrun.diagnosis.figures import Floor
from rlrun.tracking.progress import Progress
from rlrun.training.building.check import Config
from rlrun.training.stop import StopRequest

Measure = Callable[[Config, int], Floor | None]  # random play, for a run of so many steps


@dataclass(frozen=True)
class Supervisor:
    """Who watches a run: a user, or a sweep."""

    progress: Progress
    stop: StopRequest = field(default_factory=StopRequest)
    callbacks: Sequence[Callback] = ()  # besides the config's. A sweep's may raise Pruned.
    uploads: bool = False  # whether it has the run synced to MLflow, as a sweep does
    pause_at: int | None = None  # the step at which the run saves, and raises Paused
    shared_floor: Callable[[Config, Measure], Floor | None] | None = None  # a sweep's jobs share theirs
