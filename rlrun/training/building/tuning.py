"""Adds the layers that depend on the agent's class and on the environment's spaces.

They are the preset or else the defaults by kind, the network and the exploration strategy that those tune,
and the settings that a starting policy needs. This step decides which layers a run has, and `merge` decides
which value wins.
"""

from rlrun.config.as_typed import words_for
from rlrun.config.layers import Layer, Merged, Origin, Rank, differ, flattened, layers_of, merge
from rlrun.config.library import Draft, Library
from rlrun.envs.spec import EnvSpec
from rlrun.runs.checkpoint import Checkpoint
from rlrun.training.building import start
from rlrun.training.building.check import env_spec, task_for
from rlrun.training.building.data import data_in
from rlrun.training.building.fit import Task
from rlrun.training.building.kinds import BY_KIND, by_data, by_kind, learns_offline, takes_kind
from rlrun.training.building.presets import built_in_base, choices_in, preset_layers

MEMORIES, ENCODERS = ("gru", "lstm"), ("mlp", "cnn", "grid", "nature_cnn")
USUAL = {"network": "mlp", "explore": "epsilon"}  # the choices in config.yaml, which tuning may change
ADDED = Origin(Rank.TUNING, "chosen automatically for this run")


def tuned(draft: Draft, library: Library, runs: dict[str, Checkpoint]) -> list[Layer]:
    """All of a new run's layers. Each step uses the values of the layers before it."""
    values = library.resolved(merge(layers := draft.layers))
    for group in "env", "agent", "explore":
        layers = [*built_in_base(group, values, layers, library), *layers]
    preset, tuning = preset_layers(layers, library)
    named = choices_in(merge(tuning), library)
    tuning = [layer.without(["network.name", "explore.name"]) for layer in tuning]
    layers += layers_of({"preset": preset}, ADDED) if preset else []

    values = library.resolved(merged := merge([*layers, *tuning]))
    with merged.naming_files():
        if parent := start.parent_of(values, runs):
            layers += start.for_env(parent, values)
            values = library.resolved(merge([*layers, *tuning]))
        task = task_for(spec := env_spec(values["env"], data=data_in(values)))
        is_offline = learns_offline(values)
        if takes_kind(spec, values, preset, tuning, library, is_offline):
            by_size = by_data(spec, task, values, library) if is_offline else []
            tuning = [*by_kind(spec, task, merged, values, parent, library), *by_size, *tuning]

    suited = _suited_network(spec, task)
    network = named.get("network", suited)
    for group, name in ("network", network), ("explore", named.get("explore")):
        chosen = values[group]["name"]
        if name and group not in draft.chosen and chosen == USUAL[group]:
            layers = layers if name == chosen else _with_choice(group, name, layers, library)
        elif name and chosen not in (name, *MEMORIES):  # memory follows the same encoder
            tuning = [layer.without([group]) for layer in tuning]  # it was tuned for another choice
    layers = [*_encoder(network if network in ENCODERS else suited, layers, library), *layers, *tuning]
    return layers + (start.for_policy(parent, library.resolved(merge(layers))) if parent else [])


def _with_choice(group: str, name: str, layers: list[Layer], library: Library) -> list[Layer]:
    files = [*library.choice(group, name), *layers_of({f"{group}.name": name}, ADDED)]
    return [*files, *(layer for layer in layers if layer.group != group)]


def _encoder(name: str, layers: list[Layer], library: Library) -> list[Layer]:
    """The layers for the keys that a network's own files leave out.

    With memory, that is its whole encoder.
    """
    section = merge(layer for layer in layers if layer.group == "network").values.get("network", {})
    if "_target_" in section:
        return []
    if "memory" not in section:
        return library.built_in("network", "mlp")
    return [*library.choice("network", name), *library.built_in("network", "gru")]


def _suited_network(spec: EnvSpec, task: Task) -> str:
    if not (layout := task.layout).has_images:
        return "mlp"
    return "grid" if spec.small_images_get_small_kernels and layout.has_only_small_images else "cnn"


def notes_on(merged: Merged) -> tuple[str, ...]:
    """Notes that tell the user which values the run took automatically, and which their files overruled."""
    values, notes = flattened(merged.values), []
    for place, layer in enumerate(merged.layers):
        source, own = layer.origin.source, flattened(layer.values)
        if not (
            source.startswith(BY_KIND)
            or layer.origin.rank in (Rank.START, Rank.SCHEDULE)
            or source == start.SOURCE
        ):
            continue
        beneath = flattened(merge(merged.layers[:place]).values)
        won = {key: own[key] for key in own if merged.origins.get(key) == layer.origin}
        if taken := " ".join(words_for({key: won[key] for key in won if differ(beneath.get(key), won[key])})):
            notes += [f"{source}: {taken}. To turn these off, add auto_defaults=false."] * source.startswith(
                BY_KIND
            )
            notes += [f"Using {taken}, because the starting policy was trained that way."] * (
                source == start.SOURCE
            )
            notes += [f"Using {taken}, to keep the offline policy's skill."] * (source == start.FOR_PLAYING)
        for key in own.keys() & merged.origins.keys() if not source.startswith(BY_KIND) else ():
            if merged.origins[key].rank in (Rank.OWN_FILE, Rank.OWN_PRESET) and differ(own[key], values[key]):
                notes.append(
                    f"{merged.origins[key]}: {key}={values[key]} wins over {own[key]}, from {source}."
                )
    return tuple(notes)
