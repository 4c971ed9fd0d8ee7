"""A checkpoint: a policy, with everything needed to rebuild it anywhere."""

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun.agents.base import Policy
from rlrun.capture import unmarked
from rlrun.config.layers import changed, flattened
from rlrun.config.parsing import parse
from rlrun.envs.convert.codec import encoded
from rlrun.envs.spaces import Spaces, described
from rlrun.errors import UserError
from rlrun.redaction import redacted
from rlrun.runs import archive, migrations
from rlrun.runs.schema import RunSettings
from rlrun.state import Misfit


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    config: dict[str, Any]
    spaces: Spaces
    steps: int
    policy: dict[str, Any]
    training: dict[str, Any] | None  # the training state, which only resume.safetensors has
    opponents: dict[str, Any]  # the frozen policies that its environment needs, by their RUN

    def portable_config(self) -> dict[str, Any]:
        """The config for using the policy on any machine, without the settings that only training needs."""
        device = "cpu" if self.config["device"] == "cpu" else "auto"
        changes: dict[str, Any] = {"device": device, "callbacks": [], "train.changes": []}
        if self.config["agent"].get("precision") == "bfloat16":  # bfloat16 applies only to training
            changes["agent.precision"] = "float32"
        return changed(self.config, changes)

    @functools.cached_property
    def sha256(self) -> str:
        """A hash that is equal for two checkpoints that act alike.

        It covers the agent's settings too, since nothing else identifies a policy without weights.
        """
        agent = {key: value for key, value in self.config["agent"].items() if key not in ("lr", "engine")}
        spaces = list(map(encoded, (self.spaces.obs, self.spaces.actions, self.spaces.unscaled_actions)))
        return archive.sha256([self.policy, spaces, redacted([agent, self.config["network"]])])

    def write(self) -> None:
        shareable = redacted(changed(self.config, {"tracking.uri": None}))
        header = {"steps": self.steps, "weights_sha256": archive.sha256(self.policy), "config": shareable}
        tree = {
            "policy": self.policy,
            "spaces": self.spaces.stored(),
            "training": self.training,
            "opponents": {
                name: each | {"config": redacted(each["config"])} for name, each in self.opponents.items()
            },
        }
        self.path.parent.mkdir(exist_ok=True)
        archive.write(self.path, header, tree)

    def opponent_checkpoints(self) -> dict[str, "Checkpoint"]:
        return {name: from_opponent(name, kept) for name, kept in self.opponents.items()}

    def as_opponent(self) -> dict[str, Any]:
        return {
            "config": self.config | {"callbacks": []},
            "steps": self.steps,
            "spaces": self.spaces.stored(),
            "policy": self.policy,
        }

    def load_into(self, policy: Policy, as_start: bool = False) -> None:
        """Loads the weights into `policy`.

        The policy must be of the saved class, unless `as_start` says that the weights start another run.
        """
        setup, spaces = policy.setup, self.spaces
        ours = described(setup.layout, setup.action_space)
        theirs = described(spaces.layout, spaces.actions)
        if ours != theirs:
            raise UserError(f"The policy in {self.path} takes {theirs}, but this environment has {ours}.")
        read, reads = (list(layout.for_actor().parts) for layout in (spaces.layout, setup.layout))
        if read != reads and (spaces.layout.has_critic_parts or setup.layout.has_critic_parts):
            raise UserError(
                f"The policy in {self.path} reads {', '.join(read)}, and here it would read "
                f"{', '.join(reads)}. Set env.critic_only to match."
            )
        scaled, here = (layout.divisors() is not None for layout in (spaces.layout, setup.layout))
        if scaled != here:
            raise UserError(
                f"The policy in {self.path} learned from {'pixels' if scaled else 'unscaled values'}, "
                "and this environment's observations are read differently. Set env.read_as to match."
            )
        states = policy.state_dict(), self.policy
        wanted, stored = (_shapes(unmarked(state) if as_start else state) for state in states)
        if as_start and not (wanted or stored) and self.policy.keys() != policy.state_dict().keys():
            raise UserError(
                f"The policy in {self.path} was trained by agent={self.config['agent']['name']}, "
                "and does not fit this agent."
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
        config, tree = migrations.migrated(header, tree)  # `read` has already verified the checksum
        parse(RunSettings, config)
        parts = tree["policy"], tree["training"], tree["opponents"]
        return Checkpoint(path, config, Spaces.from_stored(tree["spaces"]), header["steps"], *parts)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


def from_opponent(run: str, kept: dict[str, Any]) -> Checkpoint:
    spaces = Spaces.from_stored(kept["spaces"])
    return Checkpoint(Path(run), kept["config"], spaces, kept["steps"], kept["policy"], None, {})


def _without_noise(policy: dict[str, Any], wanted: Collection[str]) -> dict[str, Any]:
    """Drops a noisy network's noise weights, so that its mean weights can start a plain network."""
    if "net.out.weight" not in wanted or "net.out.weight_sigma" in wanted:
        return policy
    return policy | {"net": {name: value for name, value in policy["net"].items() if "_sigma" not in name}}


def _shapes(policy: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    return {
        name: tuple(value.shape)
        for name, value in flattened(policy, lists=True).items()
        if hasattr(value, "shape")
    }
