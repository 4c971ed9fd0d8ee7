"""Calls a run's callbacks, and keeps what they do from touching training."""

from collections.abc import Iterable, Sequence
from typing import Any

from rlrun.callbacks import Callback
from rlrun.errors import RunError
from rlrun.tracking.folder import RunFolder
from rlrun.training import checkpoint
from rlrun.training.loaded import LoadedPolicy, loaded
from rlrun.training.loop import Loop


class RunInProgress:
    """The `Run` that callbacks are given."""

    def __init__(self, loop: Loop, folder: RunFolder) -> None:
        self._loop, self._folder = loop, folder
        self._policies: dict[int, LoadedPolicy] = {}  # the latest, by its step
        self._asked_to_stop = False

    @property
    def steps(self) -> int:
        return self._loop.clock.steps

    @property
    def policy(self) -> LoadedPolicy:
        if self.steps not in self._policies:
            now = checkpoint.of(self._folder.last, self._loop.config, self.steps, self._loop.policy_state())
            self._policies = {self.steps: loaded(now, seed=0)}
        return self._policies[self.steps]

    def log(self, **metrics: float) -> None:
        for name, value in metrics.items():
            try:
                float(value)
            except (TypeError, ValueError):
                raise RunError(f"a callback logged {name}={value!r:.80}, which is not a number") from None
        self._folder.log(self.steps, metrics)

    def stop(self) -> None:
        self._asked_to_stop = True


class Callbacks:
    def __init__(self, loop: Loop, folder: RunFolder, given: Sequence[Callback]) -> None:
        """Those of the config are saved with the run. Those `given` as objects come after them."""
        self.loop, self.run = loop, RunInProgress(loop, folder)
        with loop.global_random.borrowed(loop.config.run.seed, "building callbacks"):
            self.configured = loop.config.new_callbacks()
        self.all = [*self.configured, *given]
        self.stopped_by: str | None = None
        self.saved: list[dict[str, Any]] = []

    def start(self) -> None:
        self.call("on_start")
        # Only now, since on_start is where many set their counters to zero.
        for callback, state in zip(self.configured, self.saved, strict=False):
            callback.load_state_dict(state)

    def call(self, hook: str, *arguments: Any) -> None:
        self.call_for_each(hook, [arguments])

    def call_for_each(self, hook: str, calls: Iterable[tuple[Any, ...]]) -> None:
        if not self.all:
            return
        # What a callback draws from the global generators must not change what training draws.
        with self.loop.global_random.borrowed(self.loop.config.run.seed, f"{hook} at {self.run.steps}"):
            for arguments in calls:
                for callback in self.all:
                    getattr(callback, hook)(self.run, *arguments)
                    if self.run._asked_to_stop:
                        self.run._asked_to_stop, self.stopped_by = False, type(callback).__name__

    def state_dict(self) -> dict[str, Any]:
        return {"stopped_by": self.stopped_by, "each": [each.state_dict() for each in self.configured]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.stopped_by, self.saved = state["stopped_by"], state["each"]
