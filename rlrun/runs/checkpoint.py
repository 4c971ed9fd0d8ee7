"""A checkpoint: a policy, with all that is needed to rebuild it anywhere."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gymnasium.spaces import Box, Discrete

from rlrun.agents.base import Policy, Setup
from rlrun.capture import unmarked
from rlrun.config.layers import changed, flattened
from rlrun.config.parsing import parse
from rlrun.envs.gym.interface import Interface
from rlrun.envs.layout import ActionParts, Layout
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.onehot import OneHotSpace
from rlrun.envs.stack import stacked_layout
from rlrun.envs.zoo.seats import Seats
from rlrun.errors import UserError
from rlrun.redaction import redacted
from rlrun.runs import archive, migrations
from rlrun.runs.schema import RunSettings
from rlrun.state import Misfit

Spaces = tuple[Box, Box | Discrete]  # observations, actions


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    config: dict[str, Any]
    spaces: Spaces
    steps: int
    policy: dict[str, Any]
    training: dict[str, Any] | None  # only in the state for resuming
    opponents: dict[str, Any]  # the frozen policies that its environment needs, by their RUN
    interface: Interface | None  # to an outside environment's own spaces
    seats: Seats | None = None  # the same, for PettingZoo's players

    @property
    def layout(self) -> Layout:
        if self.interface is None:
            return Layout.of(self.spaces[0])
        frame = self.interface.observations
        is_stack = self.spaces[0].shape != frame.space.shape
        return stacked_layout(frame.layout, frame.space, self.spaces[0]) if is_stack else frame.layout

    def portable_config(self) -> dict[str, Any]:
        """Without what only training needs."""
        device = "cpu" if self.config["device"] == "cpu" else "auto"
        changes: dict[str, Any] = {"device": device, "callbacks": [], "train.changes": []}
        if self.config["agent"].get("precision") == "bfloat16":  # that is only how it was trained
            changes["agent.precision"] = "float32"
        return changed(self.config, changes)

    @functools.cached_property
    def sha256(self) -> str:
        """Equal for two checkpoints that act alike. Only its settings tell a policy with no weights."""
        agent = {key: value for key, value in self.config["agent"].items() if key not in ("lr", "engine")}
        return archive.sha256([self.policy, self._stored_spaces(), redacted([agent, self.config["network"]])])

    def _stored_spaces(self) -> list[dict[str, Any]]:
        return [_encode_space(space) for space in self.spaces]

    def write(self) -> None:
        shareable = redacted(changed(self.config, {"tracking.uri": None}))
        header = {"steps": self.steps, "weights_sha256": archive.sha256(self.policy), "config": shareable}
        tree = {
            "policy": self.policy,
            "spaces": self._stored_spaces(),
            "training": self.training,
            "opponents": {
                name: each | {"config": redacted(each["config"])} for name, each in self.opponents.items()
            },
            "interface": self.interface and self.interface.stored(),
            "seats": self.seats and self.seats.stored(),
        }
        self.path.parent.mkdir(exist_ok=True)
        archive.write(self.path, header, tree)

    def opponent_checkpoints(self) -> dict[str, "Checkpoint"]:
        return {name: from_opponent(name, kept) for name, kept in self.opponents.items()}

    def as_opponent(self) -> dict[str, Any]:
        return {
            "config": self.config | {"callbacks": []},
            "steps": self.steps,
            "spaces": self._stored_spaces(),
            "policy": self.policy,
            "interface": self.interface and self.interface.stored(),
        }

    def load_into(self, policy: Policy, as_start: bool = False) -> None:
        """Unless it is another run's start, the policy is of the class that was saved."""
        ours, theirs = _describe(policy.setup), _describe_spaces(self.spaces)
        if ours != theirs:
            raise UserError(f"The policy in {self.path} takes {theirs}, but this environment has {ours}.")
        scaled, here = (layout.divisors() is not None for layout in (self.layout, policy.setup.layout))
        if scaled != here:
            raise UserError(
                f"The policy in {self.path} learned from {'pixels' if scaled else 'unscaled values'}, "
                "and this environment is not read so. Set env.read_as."
            )
        states = policy.state_dict(), self.policy
        wanted, stored = (_shapes(unmarked(state) if as_start else state) for state in states)
        if as_start and not (wanted or stored) and self.policy.keys() != policy.state_dict().keys():
            raise UserError(
                f"The policy in {self.path} is of agent={self.config['agent']['name']}, and does not fit."
            )
        extra = [name for name in stored if name.endswith(".weight") or not wanted] if as_start else []
        for name in [*wanted, *extra]:
            if wanted.get(name) != stored.get(name):
                raise UserError(
                    f"The policy in {self.path} does not fit this agent and network: its {name} is "
                    f"{stored.get(name, 'absent')}, and here it is {wanted.get(name, 'absent')}."
                )
        try:
            policy.load_state_dict(_without_noise(self.policy, wanted))
        except Misfit as misfit:
            raise UserError(
                f"The policy in {self.path} does not fit this agent and network: {misfit}."
            ) from None


def load(path: Path) -> Checkpoint:
    header, tree = archive.read(path)
    try:
        config, tree = migrations.migrated(header, tree)  # `read` has held the file to its checksum
        parse(RunSettings, config)
        spaces: Any = tuple(map(_decode_space, tree["spaces"]))
        parts = tree["policy"], tree["training"], tree["opponents"], _interface(tree)
        seats = tree["seats"] and Seats.from_stored(tree["seats"])
        return Checkpoint(path, config, spaces, header["steps"], *parts, seats)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


def from_opponent(run: str, kept: dict[str, Any]) -> Checkpoint:
    spaces: Any = tuple(map(_decode_space, kept["spaces"]))
    return Checkpoint(
        Path(run), kept["config"], spaces, kept["steps"], kept["policy"], None, {}, _interface(kept)
    )


def _interface(tree: dict[str, Any]) -> Interface | None:
    return tree["interface"] and Interface.from_stored(tree["interface"])


def _encode_space(space: Box | Discrete) -> dict[str, Any]:
    if isinstance(space, Discrete):
        return {"n": int(space.n)}
    if isinstance(space, ActionParts):
        return {
            "choices": space.choices,
            "low": space.low[len(space.choices) :],
            "high": space.high[len(space.choices) :],
        }
    if isinstance(space, MultiAgentSpace):
        names = ["players", "width", "common", "mask"] + ["segments"] * bool(space.segments)
        return {name: getattr(space, name) for name in names}
    numbering = ("count", "weights", "offset") if isinstance(space, OneHotSpace) else ()
    return {name: getattr(space, name) for name in ("low", "high", *numbering)}


def _decode_space(space: dict[str, Any]) -> Box | Discrete:
    if "n" in space:
        return Discrete(space["n"])
    if "choices" in space:
        return ActionParts(**space)
    if "players" in space:
        return MultiAgentSpace(**space)
    return OneHotSpace(**space) if "count" in space else Box(**space, dtype=space["low"].dtype.type)


def _describe(setup: Setup[object]) -> str:
    return _describe_spaces((setup.obs_space, setup.action_space))


def _describe_spaces(spaces: Spaces) -> str:
    obs, actions = spaces
    count = f"{actions.n} discrete" if isinstance(actions, Discrete) else f"{actions.shape[0]} continuous"
    count = (
        f"{list(actions.choices)} choices in {actions.shape[0]} parts as"
        if isinstance(actions, ActionParts)
        else count
    )
    return f"observations of shape {obs.shape} and {count} actions"


def _without_noise(policy: dict[str, Any], wanted: Collection[str]) -> dict[str, Any]:
    """A noisy network's mean weights can start one that is not noisy."""
    if "net.out.weight" not in wanted or "net.out.weight_sigma" in wanted:
        return policy
    return policy | {"net": {name: value for name, value in policy["net"].items() if "_sigma" not in name}}


def _shapes(policy: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {
        name: tuple(value.shape)
        for name, value in flattened(policy, lists=True).items()
        if hasattr(value, "shape")
    }
