"""Composes a checked config from a user's overrides: it gathers the layers, merges them, and checks them."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, Literal

from rlrun.config.experiments import with_experiment
from rlrun.config.layers import Layer, Merged, Rank, flattened, is_within, merge
from rlrun.config.library import Draft, Library
from rlrun.config.overrides import Asked, refuse_hydras_keys
from rlrun.config.switches import UnusedKeys
from rlrun.envs.convert.converter import Converter
from rlrun.errors import UserError
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.migrations import migrated_config
from rlrun.training.building import start
from rlrun.training.building.able import agents_that_can
from rlrun.training.building.check import Config, check
from rlrun.training.building.fit import Mismatch
from rlrun.training.building.tuning import notes_on, tuned
from rlrun.training.building.unused import refuse_unused


def compose(asked: Asked, library: Library | None = None) -> Config:
    """The config of a single run."""
    config = compose_job(asked, library or Library(), {}, unused="refuse")
    config.refuse_faults(limit_is_set=has_own_limit(config))
    return config


def compose_job(
    asked: Asked,
    library: Library,
    runs: dict[str, Checkpoint],
    kept: Iterable[Layer] = (),
    unused: Literal["refuse", "leave out", "keep"] = "leave out",
) -> Config:
    """Composes one job's config. By default, keys that it does not use are left out, for other jobs to use.

    `runs` holds the RUNs that were already looked up, and the job's starting policy is added to it. `kept`
    holds extra layers.
    """
    overrides, is_sweep = with_experiment(asked, library)
    if is_sweep:
        raise UserError(
            "This experiment is a sweep, and only one run is wanted here. "
            "Start it by itself, with `rlrun train` or rlrun.sweep."
        )
    refuse_hydras_keys(overrides)
    draft, left_out = library.draft(overrides), dict[str, str]()
    draft = replace(draft, layers=[*kept, *draft.layers])
    asked_for = merge(draft.layers)
    while True:
        try:
            config = _composed(_without(draft, left_out), library, runs, keeps_unused=unused == "keep")
        except UnusedKeys as error:
            found = {
                key: asked_for.blame(why)
                for section, why in error.keys.items()
                for key in asked_for.explicit
                if is_within(key, section) and key not in left_out
            }
            if unused == "refuse" or not found:
                raise
            left_out |= found
        else:
            words = tuple(each.word for each in overrides)
            return replace(config, overrides=words, flags=tuple(library.flags), left_out=left_out, runs=runs)


def has_own_limit(config: Config) -> bool:
    """Whether the config sets the time limit, rather than taking the environment's own."""
    return "env.max_episode_steps" not in config.worked_out


def checked(
    merged: Merged,
    values: dict[str, Any] | None = None,
    keeps_unused: bool = False,
    stored: Converter | None = None,
) -> Config:
    """Checks merged layers, whose `values` may have been resolved. A key with no effect is refused."""
    values = {key: value for key, value in (values or merged.values).items() if key != "sweep"}
    with merged.naming_files():
        refuse_unused(config := check(values, stored), () if keeps_unused else merged.explicit)
    left_open = {key: value for key, value in flattened(values).items() if value in (None, "auto")}
    return replace(config, origins=merged.origins, worked_out=left_open)


def _composed(draft: Draft, library: Library, runs: dict[str, Checkpoint], keeps_unused: bool) -> Config:
    layers = (_as_stored if library.is_one_file() else tuned)(draft, library, runs)
    merged = merge(layers)
    values = library.resolved(merged)
    try:
        config = checked(merged, values | {"preset": values["preset"] or None}, keeps_unused)
    except Mismatch as error:
        raise UserError(f"{error} Agents that can: {agents_that_can(values, error.task, library)}.") from None
    return replace(config, notes=(*notes_on(merged), *config.notes))


def _as_stored(draft: Draft, library: Library, runs: dict[str, Checkpoint]) -> list[Layer]:
    """The layers for a main file that is a whole config, such as a run's own. It gets no tuning."""
    *_, file = files = [layer for layer in draft.layers if layer.origin.rank < Rank.EXPERIMENT]
    stored = Layer(migrated_config(merge(files).values), replace(file.origin, rank=Rank.STORED), file.lines)
    merged = merge([stored, *(layer for layer in draft.layers if layer not in files)])
    for key in {"preset", "auto_defaults"}.intersection(merged.explicit):
        raise UserError(
            f"{key} has no effect, since {file.origin.source} is a whole config. "
            "Set the values themselves instead."
        )
    if start.START in merged.explicit and (
        parent := start.parent_of(values := library.resolved(merged), runs)
    ):
        return [*merged.layers, *start.for_stored(parent, values)]
    return merged.layers


def _without(draft: Draft, keys: Collection[str]) -> Draft:
    layers = [
        layer.without(keys) if layer.origin.rank >= Rank.EXPERIMENT else layer for layer in draft.layers
    ]
    return replace(draft, layers=layers)
