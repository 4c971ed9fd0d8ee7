"""A default lives in a YAML file, and nowhere else."""

import dataclasses
import typing

import pytest

from rlrun.importing import import_class
from rlrun.networks.spec import Layers, MemorySpec
from rlrun.runs.schema import RunSettings
from tests.agents.rig import AGENTS, RULES, agent_class, composed


def with_defaults(schema, prefix=""):
    """The dotted keys that have a default in this dataclass, or in one of its sections."""
    hints = typing.get_type_hints(schema)
    for field in dataclasses.fields(schema):
        if (field.default, field.default_factory) != (dataclasses.MISSING,) * 2:
            yield prefix + field.name
        if dataclasses.is_dataclass(hints[field.name]):
            yield from with_defaults(hints[field.name], f"{prefix}{field.name}.")


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agents_settings_have_no_defaults(agent):
    assert not list(with_defaults(agent_class(agent).Settings))


@pytest.mark.parametrize("rule", RULES)
def test_a_strategys_settings_have_no_defaults(rule):
    strategy = import_class(composed("dqn", explore=rule)["explore"]["_target_"], "explore", object)
    assert not list(with_defaults(strategy.Settings))


def test_a_runs_own_sections_have_no_defaults():
    assert not list(with_defaults(RunSettings))


def test_a_network_has_defaults_only_for_the_parts_that_it_may_lack():
    of_convolutions = composed("dqn", "cnn")["network"].keys() - composed("dqn", "mlp")["network"].keys()
    assert set(with_defaults(Layers)) == of_convolutions
    assert list(with_defaults(MemorySpec)) == ["head"]
