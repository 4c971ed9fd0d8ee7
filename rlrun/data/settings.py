"""The `data` section of a config. conf/config.yaml explains its keys."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from rlrun.config.switches import Needs
from rlrun.config.types import DIGITS_AS_TEXT, Real, Share

AUTO = "auto"  # the columns that are named after their key
OFFLINE = 1.0  # the `data.share` of an agent that learns from the data alone, and of no other


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) and value != AUTO else value


Name = Annotated[str, DIGITS_AS_TEXT, Field(min_length=1)]
Names = Annotated[
    Literal["auto"] | Annotated[tuple[Name, ...], Field(min_length=1)], BeforeValidator(_listed)
]

A_TABLE = Needs("a table in data.path", lambda _, parts: parts.setup.data.log.names)
NO_SIMULATOR = Needs("env=none", lambda _, parts: not parts.env.simulates)
ONLINE_REPLAY = Needs(
    "an agent that also plays and has a replay, such as dqn or sac",
    lambda _, parts: parts.env.simulates and not parts.agent.offline,
)


@dataclass(frozen=True)
class Columns:
    episode: Name | None
    obs: Names
    action: Names
    reward: Name | None
    terminated: Name | None
    truncated: Name | None
    mask: Names | None


@dataclass(frozen=True)
class DataSettings:
    path: Name | None
    columns: Annotated[Columns, A_TABLE]
    share: Annotated[Share | None, ONLINE_REPLAY]
    held_out: Annotated[Real, Field(gt=0, lt=1), NO_SIMULATOR]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None
