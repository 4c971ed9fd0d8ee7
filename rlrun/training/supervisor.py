"""Connects a run to whatever started it, which shows its progress and can stop it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rlrun.callbacks import Callback
from rlrun.diagnosis.figures import Floor
from rlrun.tracking.progress import Progress
from rlrun.training.building.check import Config
from rlrun.training.stop import StopRequest

Measure = Callable[[Config, int], Floor | None]  # measures random play for a run of this many steps


@dataclass(frozen=True)
class Supervisor:
    """The owner of a run, a user or a sweep, which watches it and can stop it."""

    progress: Progress
    stop: StopRequest = field(default_factory=StopRequest)
    callbacks: Sequence[Callback] = ()  # added to the config's; a sweep's callbacks may raise Pruned
    uploads: bool = False  # whether the supervisor uploads the run to MLflow itself, as a sweep does
    pause_at: int | None = None  # the step at which the run saves, and raises Paused
    shared_floor: Callable[[Config, Measure], Floor | None] | None = None  # lets a sweep's jobs share one
