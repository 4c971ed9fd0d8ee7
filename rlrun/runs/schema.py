"""The types of a config's general sections. Environments, agents and networks define their own."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.schedules import Schedules
from rlrun.agents.selfplay import SelfPlaySettings
from rlrun.config.layers import flattened
from rlrun.config.switches import Needs, Parts
from rlrun.config.types import Count, Int, PositiveCount, Real
from rlrun.data.settings import DataSettings
from rlrun.networks.spec import Layers

RANDOM = "random"  # the value of eval.opponent that means random play, and not a RUN
SELECTION_EPISODES, MOST_SELECTION_STEPS = 20, 10_000
OWN_TAGS = r"(mlflow|sweep|version|resumed|init_from)\..*|run_dir|outcome|error|rerun_of"

Seed = Annotated[Int, Field(ge=0, lt=2**63)]
Episodes = Annotated[Int, Field(ge=1, le=10**7)]
Text = Annotated[str, Field(min_length=1)]
Levels = Annotated[tuple[dict[str, Any], ...], Field(max_length=1000)]


def _a_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise ValueError("should be auto, cpu, cuda, cuda:N or mps")
    return name


def _as_text(value: Any) -> Any:
    """Turns numbers and booleans back into text, since YAML does not read `3` and `true` as strings."""
    return str(value).lower() if isinstance(value, int | float) else value


def _flat_tags(tags: Any) -> Any:
    if not isinstance(tags, dict):
        return tags
    for name in (flat := flattened(tags)):
        if re.fullmatch(OWN_TAGS, name):
            raise ValueError(f"the tag {name} is set by rlrun or MLflow. Choose another name")
        if len(name) > 250 or not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
            raise ValueError(
                f"the tag name '{name:.50}' should have up to 250 letters, digits, _, - and dots"
            )
    return {name: value for name, value in flat.items() if value is not None}


def _builds_the_network(_: object, parts: Parts) -> bool:
    """Whether the run uses the `network` section.

    A tabular agent has a network only for its E-values, and that is never a user's module.
    """
    if parts.has_users_code or isinstance(parts.setup.settings, DeepSettings):
        return True
    return parts.setup.engine.name != "none" and isinstance(parts.setup.network, Layers)


Note = Annotated[str, Field(max_length=2000), BeforeValidator(_as_text)]
USES_DATA = Needs(
    "recorded episodes, and an agent that reads them: bc, td3_bc, iql, or one with a replay, such as dqn",
    lambda _, parts: parts.setup.data,
)
PLAYED = Needs("a simulator", lambda _, parts: parts.env.simulates)
BY_STEPS = Needs(
    "eval.selection_episodes=null",
    lambda own, _: not (own.selection_steps and own.selection_episodes),
)


@dataclass(frozen=True)
class Train:
    steps: Count
    episodes: PositiveCount | None
    stop_at_return: Real | None
    stop_when_solved: bool
    init_from: Text | None
    levels: Levels
    changes: Levels


@dataclass(frozen=True)
class Eval:
    episodes: Annotated[Episodes, PLAYED]
    every: Count | None
    selection_episodes: Annotated[Episodes | None, PLAYED]
    selection_steps: Annotated[Count | None, PLAYED, BY_STEPS]
    seed: Seed
    deterministic: bool
    fallback_cap: Annotated[PositiveCount | None, PLAYED]
    held_out: Levels
    opponent: Text
    random_opening: Count


@dataclass(frozen=True)
class Checkpoints:
    every: Count | None
    keep: Annotated[Count, Needs("checkpoint.every above 0", lambda own, _: own.every != 0 or not own.keep)]
    best_by: Literal["eval", "training"]
    window: Annotated[Int, Field(ge=1, le=10**5)]


@dataclass(frozen=True)
class Tracking:
    uri: Text | None
    experiment: Annotated[Text, Field(max_length=250)]
    every: PositiveCount | None
    video_frames: Count
    trajectories: bool
    tags: Annotated[dict[str, Note], BeforeValidator(_flat_tags)]
    note: Note | None


@dataclass(frozen=True)
class RunSettings:
    name: Annotated[Text, Field(max_length=250)] | None
    preset: str | None
    seed: Seed
    device: Annotated[str, AfterValidator(_a_device)]
    threads: Annotated[Int, Field(ge=1, le=1024)] | None
    output_dir: Text
    env: dict[str, Any]
    agent: dict[str, Any]
    network: Annotated[dict[str, Any], Needs("an agent that has a network", _builds_the_network)]
    explore: dict[str, Any]
    schedule: Schedules
    train: Train
    data: Annotated[DataSettings, USES_DATA]
    eval: Eval
    checkpoint: Checkpoints
    tracking: Tracking
    selfplay: Annotated[SelfPlaySettings, Needs("a turn-based game", lambda _, parts: parts.setup.seats > 1)]
    callbacks: tuple[Any, ...]
    auto_defaults: bool

    @property
    def outputs(self) -> Path:
        return Path(self.output_dir).expanduser().resolve()

    def interval(self, every: int | None, times: int) -> int:
        """The steps between periodic tasks: `every`, or else the budget divided by `times`. 0 means never."""
        return max(self.train.steps // times, 1) if every is None else every
