"""Calls a run's callbacks, and keeps what they do from touching training."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rlrun.callbacks import Callback
from rlrun.errors import RunError
from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.training.loaded import LoadedPolicy, loaded
from rlrun.training.loop import Loop

OWN_METRICS = (
    r"(eval|final|held_out/\d+)/(return_mean|return_std|length_mean|win_rate(_low|_high)?)"
    r"|final/(last_return_mean|random_return|best_step|solved|(step|episode)s_to_solve)"
    r"|(eval|final)/(estimated_value|logged_value|action_error|stray)"
    r"|train/(return|length|recent_return|steps_per_second|level)|solved/(step|episode)"
    r"|selfplay/(return_mean|elo)|seconds/(environment|acting|learning|logging|evaluating|saving|compiling)"
)


def _mended(name: str) -> str:
    """A metric's name without line breaks, and without slashes that have nothing on one side."""
    return "/".join(filter(None, (" ".join(part.split()) for part in name.split("/"))))


class RunInProgress:
    """The `Run` that callbacks are given."""

    def __init__(self, loop: Loop, folder: RunFolder) -> None:
        self._loop, self._folder = loop, folder
        self._policies: dict[int, LoadedPolicy] = {}  # the latest, by its step
        self._asked_to_stop, self._reserved = False, set[str]()
        self.episode_step: int | None = None  # in on_episode, the step that points get

    @property
    def name(self) -> str:
        return str(redacted(self._loop.config.run.name))

    @property
    def dir(self) -> Path:
        return self._folder.path

    @property
    def config(self) -> dict[str, Any]:
        return dict(redacted(self._loop.config.values))

    @property
    def steps(self) -> int:
        return self._loop.clock.steps

    @property
    def policy(self) -> LoadedPolicy:
        if self.steps not in self._policies:
            now = self._loop.config.checkpoint(self._folder.last, self.steps, self._loop.policy_state())
            self._policies = {self.steps: loaded(now, seed=0)}
        return self._policies[self.steps]

    def log(self, **metrics: float) -> None:
        for name, value in metrics.items():
            if not _mended(name):
                raise RunError(f"a callback logged a metric with the empty name {name!r}")
            if self._is_reserved(_mended(name)):
                raise RunError(
                    f"a callback logged {name}, which is one of the run's own metrics. "
                    f"Give it another name, such as mine/{name.rpartition('/')[2]}"
                )
            try:
                float(value)
            except (TypeError, ValueError):
                raise RunError(f"a callback logged {name}={value!r:.80}, which is not a number") from None
        step = self.steps if self.episode_step is None else self.episode_step
        for name, value in metrics.items():
            self._folder.log(step, {_mended(name): value})

    def reserve(self, metrics: Iterable[str]) -> None:
        """Keeps callbacks from using these names. The environment's and the agent's are known once logged."""
        self._reserved.update(metrics)

    def _is_reserved(self, name: str) -> bool:
        evaluated = re.sub(r"^(final|held_out/\d+)/", "eval/", name)
        return bool(re.fullmatch(OWN_METRICS, name) or {name, evaluated} & self._reserved)

    def stop(self) -> None:
        self._asked_to_stop = True


class Callbacks:
    def __init__(self, loop: Loop, folder: RunFolder, given: Sequence[Callback]) -> None:
        """The config's callbacks are saved with the run. The callbacks `given` as objects run after them."""
        self.loop, self.run = loop, RunInProgress(loop, folder)
        with loop.global_random.fork_rng(loop.config.run.seed, "building callbacks"):
            self.configured = loop.config.new_callbacks()
        self.all = [*self.configured, *given]
        self.stopped_by: str | None = None
        self.saved: list[dict[str, Any]] = []

    def start(self) -> None:
        self.call("on_start")
        self.state_dict()  # which refuses a callback whose state cannot be saved
        # Only now, since on_start is where many set their counters to zero.
        for callback, state in zip(self.configured, self.saved, strict=False):
            callback.load_state_dict(state)

    def call(self, hook: str, *arguments: Any) -> None:
        self._call_for_each(hook, [arguments])

    def episodes_ended(self, episodes: Iterable[dict[str, Any]]) -> None:
        def calls() -> Iterator[tuple[Any, ...]]:
            for step, group in itertools.groupby(episodes, lambda episode: episode["step"]):
                # Environments that step together count as many steps, so each episode can have its own.
                together = list(group)
                for self.run.episode_step, episode in enumerate(together, step - len(together) + 1):
                    yield (episode,)

        self._call_for_each("on_episode", calls())
        self.run.episode_step = None

    def _call_for_each(self, hook: str, calls: Iterable[tuple[Any, ...]]) -> None:
        if not self.all:
            return
        # What a callback draws from the global generators must not change what training draws.
        with self.loop.global_random.fork_rng(self.loop.config.run.seed, f"{hook} at {self.run.steps}"):
            for arguments in calls:
                for callback in self.all:
                    getattr(callback, hook)(self.run, *arguments)
                    if self.run._asked_to_stop:
                        self.run._asked_to_stop, self.stopped_by = False, type(callback).__name__

    def state_dict(self) -> dict[str, Any]:
        return {"stopped_by": self.stopped_by, "each": [each.state_dict() for each in self.configured]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.stopped_by, self.saved = state["stopped_by"], state["each"]
