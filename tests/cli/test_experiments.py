"""Experiments as files, and dicts of overrides."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.config.as_typed import sweep_overrides_of, text_of, words_for
from rlrun.config.experiments import with_experiment
from rlrun.config.layers import flattened
from rlrun.config.library import Library
from rlrun.config.overrides import as_changes

TEMPLATE = """\
# @package _global_
defaults:
  - override /agent: ppo
  - override /env: catcher
agent:
  lr: 0.25
"""
SWEEP = """\
train.steps: 1000
hydra:
  sweeper:
    params:
      agent: dqn,ppo
      agent.lr: [1e-3, 3e-4]
      seed: range(3)
"""


def write(**files):
    Path("mine/experiment").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        Path(f"mine/experiment/{name}.yaml").write_text(text, encoding="utf-8")


def written_out(words, library, multirun=False):
    overrides, is_sweep = with_experiment(words, library, multirun)
    return [each.word for each in overrides], is_sweep


@pytest.fixture
def config(cli):
    return lambda *words: flattened(cli("train", "-cd", "mine", *words, "--cfg", "job", "--json"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "word"),
    [
        (TEMPLATE, "experiment=a"),
        (TEMPLATE, "+experiment=a"),
        ("agent: ppo\nenv: catcher\nagent.lr: 0.25", "experiment=a"),
        ("\ufeffagent: {name: ppo, lr: 25e-2}\r\nenv: catcher\r\n", "experiment=a"),
        ("defaults: [base, _self_]\nagent.lr: 0.25", "experiment=a"),
    ],
)
def test_it_beats_the_preset_and_loses_to_what_is_typed(config, text, word):
    write(a=text, base="agent: ppo\nenv: catcher\nagent.lr: 0.5")
    typed = config("agent=ppo", "env=catcher", "agent.lr=0.25")
    assert typed["preset"] == "ppo_catcher"
    assert config(word).items() >= typed.items()
    assert config("agent.lr=0.125", word)["agent.lr"] == 0.125
    assert config(word, "env=pong")["env.name"] == "pong"


def test_in_a_subfolder_and_with_what_only_hydra_can_compose(config):
    Path("mine/experiment/atari").mkdir(parents=True)
    shaped = "# @package _global_\ndefaults: [/schedule/cosine@schedule, _self_]"
    write(**{"atari/a": "defaults: [b, _self_]", "atari/b": "# @package _global_\nseed: 4", "shaped": shaped})
    assert config("experiment=atari/a")["seed"] == config("+experiment=atari/b")["seed"] == 4
    assert config("+experiment=shaped")["schedule.lr.shape"] == "cosine"


def test_its_choices_count_as_typed_and_its_values_may_refer_to_others(config):
    write(a="env: catcher\nnetwork: linear\nname: lr-${agent.lr}\nagent.lr: 0.5\ntracking.tags.year: 2030")
    found = config("experiment=a")
    assert (found["network.name"], found["name"]) == ("linear", "lr-0.5")
    assert (found["tracking.tags.year"], found["tracking.tags.experiment"]) == ("2030", "a")


@pytest.mark.parametrize(
    ("typed", "expected", "is_sweep"),
    [
        ("", "agent=dqn,ppo agent.lr=0.001,0.0003 seed=range(3)", True),
        ("agent=a2c sweep.seeds=9", "agent.lr=0.001,0.0003 agent=a2c sweep.seeds=9", True),
        ("agent=dqn agent.lr=1 seed=4", "agent=dqn agent.lr=1 seed=4", False),
    ],
)
def test_a_sweep_in_a_file(cli, typed, expected, is_sweep):
    write(a=SWEEP)
    words = ["tracking.tags.experiment=a", "train.steps=1000", *expected.split()]
    assert written_out(["experiment=a", *typed.split()], Library(["mine"])) == (words, is_sweep)


def test_with_a_plus_it_is_a_sweep_only_where_hydra_would_make_one(cli):
    write(a=f"# @package _global_\n{SWEEP}", b=f"# @package _global_\n{SWEEP}  mode: MULTIRUN")
    library = Library(["mine"])
    assert written_out(["+experiment=a"], library) == (["+experiment=a"], False)
    assert "seed=range(3)" in written_out(["+experiment=a"], library, multirun=True)[0]
    assert with_experiment(["+experiment=b"], library)[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "env: catcher\nagent.lrr: 1",
            "a.yaml, line 2: agent.lrr=1 is not a setting. Did you mean agent.lr?",
        ),
        ("\nagent: pop", "a.yaml, line 2: agent=pop is not a choice"),
        ("agent: [dqn, ppo]", "put it under hydra.sweeper.params"),
        ("seed: range(5)", "put it under hydra.sweeper.params"),
        ("hydra.sweeper.params:\n  agent.lr: 1,-1", "a.yaml, line 2: agent.lr=-1"),
        ("defaults: [a]", "in a circle"),
        ("defaults: [b]", "no experiment/b.yaml"),
        ("tracking.tags: {outcome: good}", "the tag outcome is set by rlrun"),
    ],
)
def test_a_mistake_is_named_with_its_line(cli, text, message):
    write(a=text)
    assert message in cli("train", "-cd", "mine", "experiment=a", status=2)
    assert not Path("outputs").exists()


def test_an_experiment_that_is_not_there(cli):
    assert "--config-dir" in cli("train", "experiment=study", status=2)
    write(study="# What it is for.\nseed: 1")
    assert "Did you mean study?" in cli("train", "-cd", "mine", "experiment=studdy", status=2)
    assert "What it is for." in cli("list", "experiments", "-cd", "mine")


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=8)
SIMPLE = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT
VALUES = st.recursive(
    SIMPLE | st.sampled_from(["null", "True", "1e3", "a,b", "inf"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b.c", "d e"]), inner),
    max_leaves=5,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(VALUES)
def test_a_value_is_read_back_as_it_was(value):
    assert as_changes([f"key={text_of(value)}"]) == {"key": value}


def test_dicts_nest_and_take_numpys_values_and_paths():
    values = {
        "agent": {"name": "ppo", "lr": np.float32(0.5)},
        "network.hidden": (8, 8),
        "output_dir": Path("a b"),
    }
    assert as_changes(words_for(values)) == {
        "agent": "ppo",
        "agent.lr": 0.5,
        "network.hidden": [8, 8],
        "output_dir": "a b",
    }


@pytest.mark.parametrize(
    ("values", "word"),
    [
        ({"agent": ["dqn", "ppo"]}, "agent=dqn,ppo"),
        ({"seed": range(3)}, "seed=0,1,2"),
        ({"agent.lr": np.array([0.5, 0.25])}, "agent.lr=0.5,0.25"),
        ({"agent.lr": "interval(0.1, 1)"}, "agent.lr=interval(0.1, 1)"),
        ({"network.hidden": [64, 64]}, "network.hidden=[64,64]"),
        ({"network.hidden": [[64], [64, 64]]}, "network.hidden=[64],[64,64]"),
        ({"network.convs": [[16, 8, 4], [32, 4, 2]]}, "network.convs=[[16,8,4],[32,4,2]]"),
        ({"callbacks": ["a.B", "a.C"]}, "callbacks=[a.B,a.C]"),
        ({"tracking.note": "this, and that"}, 'tracking.note="this, and that"'),
    ],
)
def test_in_a_sweep_a_list_is_the_values_to_try_unless_the_key_holds_one(values, word):
    overrides = sweep_overrides_of({"network": "gru"} | values, Library())
    assert [each.word for each in overrides] == ["network=gru", word]
