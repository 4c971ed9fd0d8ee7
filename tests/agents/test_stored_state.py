"""What the built-in classes store is declared, and loading it is strict."""

import copy

import numpy as np
import pytest

from rlrun.agents.dqn import DQN
from rlrun.capture import Capture
from rlrun.runs import archive
from rlrun.state import Misfit, added_attributes
from tests.agents.rig import AGENTS, configure, play, start

WISHES = "agent.normalise_obs=true agent.normalise_reward=true agent.replay.prioritised=true"
# What they hold has no fixed shape, or is another library's.
FREE = (
    "metrics",
    "unlogged",
    "recent_returns",
    "recent",
    "solved_at",
    "waiting",
    "max_q",
    "wiring",
    "networks",
)
FREE += ("running", "finished", "global_random", "recipes", "state", "param_groups", "breeder")


def entries(tree, path=()):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield (*path, key), value
        if isinstance(value, dict | list) and key not in FREE:
            yield from entries(value, (*path, key))


def damaged(state):
    """Copies that each have one entry missing, extra or misshapen."""
    for (*path, key), value in entries(state):
        faults = {"missing": lambda section, key=key: section.pop(key)}
        if isinstance(value, dict) and key not in FREE:
            faults["extra"] = lambda section, key=key: section[key].update(surplus=1)
        if isinstance(value, np.ndarray) and key not in FREE and [*path, key] != ["envs", "obs"]:
            faults["misshapen"] = lambda section, key=key: section.update({key: section[key][None]})
        for fault, inflict in faults.items():
            section = altered = copy.deepcopy(state)
            for name in path:
                section = section[name]
            if fault != "misshapen" or isinstance(section, dict):
                inflict(section)
                yield f"{fault} {[*path, key]}", altered


@pytest.mark.parametrize(
    ("agent", "explore"),
    [("dqn", "evalue"), ("ppo", "epsilon"), ("sac", "epsilon"), ("sarsa", "count")]
    + [
        pytest.param(agent, "epsilon", marks=pytest.mark.slow)
        for agent in AGENTS
        if agent not in ("ppo", "sac")
    ],
)
def test_any_entry_that_is_missing_extra_or_misshapen_is_an_error(agent, explore, tmp_path):
    config = configure(agent, wishes=f"{WISHES} explore.counter=network", explore=explore)
    archive.write(tmp_path / "state", {}, play(start(config), 60).state_dict())
    loop, accepted, count = start(config), [], 0
    for count, (fault, state) in enumerate(damaged(archive.read(tmp_path / "state")[1])):  # noqa: B007
        try:
            loop.resume(state)
            accepted.append(fault)
        except Misfit:
            pass
    assert accepted == [] and count > 30


def test_the_error_names_the_entry():
    config = configure("dqn")
    state = copy.deepcopy(start(config).state_dict())
    state["agent"]["target"]["nets"][0]["out.bias"] = np.zeros(5, np.float32)
    with pytest.raises(
        Misfit, match=r"its agent\.target\.nets\.0\.out\.bias is \(5,\) of float32, and here it is \(3,\)"
    ):
        start(config).resume(state)


def test_an_attribute_can_be_renamed_and_what_is_stored_stays(monkeypatch):
    config = configure("dqn", "agent.engine=torch")
    state, agent = copy.deepcopy(play(start(config), 60).agent.state_dict()), start(config).agent
    agent.stepper = vars(agent).pop("optimiser")
    with pytest.raises(AttributeError, match="optimiser"):
        agent.load_state_dict(state)
    monkeypatch.setitem(DQN.stored, "optimiser", "stepper")
    agent.load_state_dict(state)
    assert archive.sha256(agent.state_dict()) == archive.sha256(state)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_and_its_policy_hold_no_data_that_they_do_not_declare(agent):
    """A subclass would save it as its own, under a name that may change."""
    learner = play(start(configure(agent, wishes=f"{WISHES} agent.engine=torch")), 60).agent
    for owner in learner, learner.policy:
        assert Capture(owner).attributes(added_attributes(owner)) == {}
