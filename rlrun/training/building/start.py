"""The settings that a run takes from `train.init_from`, so that the starting weights keep their meaning."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.agents.base import Agent
from rlrun.config.layers import Layer, Origin, Rank, changed, flattened, merge
from rlrun.config.library import Library
from rlrun.data.no_env import is_without_simulator
from rlrun.data.settings import OFFLINE
from rlrun.envs.spaces import Spaces
from rlrun.errors import UserError
from rlrun.redaction import texts_in
from rlrun.runs import checkpoint
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.find import find_checkpoint, outputs_of
from rlrun.training.building.check import env_spec, task_for
from rlrun.training.building.data import data_in
from rlrun.training.building.kinds import learns_offline
from rlrun.training.building.sections import target_of

START, SOURCE = "train.init_from", "the starting policy"
FOR_PLAYING = "the start from an offline policy"
# If these settings differed, the same weights would load but compute something else.
MEANING = (
    *("network.activation", "network.norm", "network.centre_pixels"),
    *("env.scale_actions", "env.rounding", "env.precision", "env.action_bounds"),
    *("agent.normalise_obs", "agent.normalise_reward", "agent.normaliser", "agent.layer_norm"),
    *(
        "agent.return_spread",
        "agent.dueling",
        "agent.dueling_hidden",
        "agent.log_std",
        "agent.shared_network",
        "agent.squash",
    ),
)
ACTING = ("act_as", "infinite_from")  # keys of `env` that shape the action space
SUPPORT = ("agent.atoms", "agent.v_min", "agent.v_max")
# These are taken only for the same network, since choosing another is a request to change them.
SHAPE = (
    *("network.hidden", "network.convs", "network.padding", "network.conv_batch_norm"),
    *("network.memory.size", "network.memory.head"),
)


def look_up(key: str, name: str, why_a_run: str, outputs: Path) -> Checkpoint:
    try:
        return replace(checkpoint.load(find_checkpoint(name, outputs)), training=None)
    except UserError as error:
        raise UserError(f"{key}={name} {why_a_run}. {error}") from None


def parent_of(values: dict[str, Any], runs: dict[str, Checkpoint]) -> Checkpoint | None:
    """The checkpoint that the run starts from, if any. It is added to `runs`, so it is looked up once."""
    name = flattened(values).get(START)
    if not (name and isinstance(name, str)):  # a value that is not a name is refused later
        return None
    if name not in runs:
        runs[name] = look_up(START, name, "names a RUN", outputs_of(values))
    return runs[name]


def for_env(parent: Checkpoint, values: dict[str, Any]) -> list[Layer]:
    """The layers that read the environment as the starting policy did. They apply before spaces are read."""
    ours, theirs = values["env"], parent.config["env"]
    keys = ["env.grey"] * ("picture_size" in ours.keys() & theirs.keys())
    keys += ["env.critic_only"] * bool(theirs.get("critic_only"))
    keys += ["env.read_as"] * (theirs.get("read_as") == "state")
    # Flat reading loses masks, so these keys are taken only if the policy does not fit without them.
    reads_flat = theirs.get("read_as") == "flat" and ours.get("read_as", "flat") != "flat"
    acting = [f"env.{key}" for key in ACTING if key in ours and theirs.get(key, ours[key]) != ours[key]]
    if reads_flat or acting:
        here = task_for(env_spec(ours, target_of(values["agent"], "agent", Agent), data_in(values))).spaces
        is_read_alike = not here.layout.players and _images(here) == _images(parent.spaces)
        keys += ["env.read_as"] * (reads_flat and not is_read_alike)
        keys += acting * (here.unscaled_actions != parent.spaces.unscaled_actions)
    keys += ["env.frame_stack"] * is_offline(parent)
    return _layers(parent, keys, values)


def is_offline(stored: Checkpoint) -> bool:
    return bool(stored.config["data"]["share"] == OFFLINE)


def as_learned(stored: Checkpoint, for_data: bool = False) -> dict[str, Any]:
    """A stored config with its action bounds, if env=none took them from data or would do so now."""
    converter, env = stored.spaces.one_player, stored.config["env"]
    if not (for_data or is_without_simulator(env)) or not (
        converter and (stretch := converter.actions.stretch)
    ):
        return stored.config
    numbers = slice(len(converter.actions.choices), None)
    bounds = [stretch.low[numbers].tolist(), stretch.high[numbers].tolist()]
    return stored.config | {"env": env | {"action_bounds": bounds}}


def _images(spaces: Spaces) -> set[tuple[bool, bool]]:
    return {(part.pixels, part.channels_last and part.spatial) for part in spaces.layout.parts.values()}


def for_policy(parent: Checkpoint, values: dict[str, Any]) -> list[Layer]:
    is_same_network = values["network"]["name"] == parent.config["network"]["name"]
    is_distributional = bool(parent.config["agent"].get("distributional"))
    keys = [*SHAPE * is_same_network, *MEANING, *SUPPORT * is_distributional]
    if not is_offline(parent) or learns_offline(values):
        return _layers(parent, keys, values)
    return [*_for_playing(values), *_layers(parent, [*keys, "agent.gamma"], values)]


def _for_playing(values: dict[str, Any]) -> list[Layer]:
    """The settings with which an agent that plays keeps an offline policy's skill."""
    ours, needed = flattened(values), flattened(merge(Library().built_in("kind", "_from_data")).values)
    lacks = {"schedule.epsilon": "target_update" not in values["agent"]}
    kept = {key: needed[key] for key in needed if key in ours and not lacks.get(key.rpartition(".")[0])}
    return [Layer(changed({}, kept), Origin(Rank.START, FOR_PLAYING))]


def for_stored(parent: Checkpoint, values: dict[str, Any]) -> list[Layer]:
    """The starting policy's layers for a stored config, ranked so that they win over that config."""
    layers = [*for_env(parent, values), *for_policy(parent, values)]
    return [replace(layer, origin=Origin(Rank.STORED, SOURCE)) for layer in layers]


def _layers(parent: Checkpoint, keys: list[str], values: dict[str, Any]) -> list[Layer]:
    ours, theirs = flattened(values), flattened(as_learned(parent, is_without_simulator(values["env"])))
    needed = {key: theirs[key] for key in keys if key in ours and key in theirs}
    # Anyone can write a checkpoint, so no interpolation in it may be resolved.
    plain = {key: value for key, value in needed.items() if "${" not in str(texts_in(value))}
    return [Layer(changed({}, plain), Origin(Rank.START, SOURCE))]
