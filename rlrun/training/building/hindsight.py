"""Decides whether a run uses hindsight replay, which `agent.replay.hindsight=auto` leaves open."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlrun.agents.base import Setup
from rlrun.agents.off_policy import OffPolicySettings
from rlrun.envs.spec import EnvSpec

USUAL_SHARE = 0.8  # four relabelled steps to a real one, as in the paper


def _share_for(asked: Any, levels: Sequence[EnvSpec], has_memory: bool) -> tuple[float, list[str]]:
    """The share of a batch that is relabelled, and a note that says so or why not."""
    if not all(level.has_goals for level in levels):
        return 0.0, []
    obstacles = ["it does not work with a network with memory"] * has_memory
    obstacles += [f"in this environment {why}" for level in levels if (why := level.hindsight_obstacle())]
    if obstacles:
        return 0.0, [f"The observation has goals, but hindsight replay is off, because {obstacles[0]}."]
    share = asked if isinstance(asked, int | float) else USUAL_SHARE
    return share, [
        f"Hindsight replay: {share:.0%} of each batch gets goals that were reached later in their episodes. "
        "To turn it off, add agent.replay.hindsight=0."
    ]


def settled_hindsight(
    setup: Setup[Any], levels: list[EnvSpec]
) -> tuple[Setup[Any], list[EnvSpec], list[str]]:
    """The setup with its share as a number, the levels that then relabel their episodes, and any notes."""
    if not isinstance(s := setup.settings, OffPolicySettings) or not s.replay.hindsight:
        return setup, levels, []
    share, notes = _share_for(s.replay.hindsight, levels, setup.memory is not None)
    setup = replace(setup, settings=replace(s, replay=replace(s.replay, hindsight=share)))
    return setup, [level.relabelling(s.n_step) for level in levels] if share else levels, notes
