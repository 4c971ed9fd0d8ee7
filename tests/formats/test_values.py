"""Values come back from a run's files with their types, and the quick readers agree with the plain ones."""

import json
import math
from pathlib import Path

import gymnasium
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

import rlrun
from rlrun.runs import checkpoint, text
from rlrun.runs.folder import RunFolder
from rlrun.sweeps.job_spec import JobSpec
from tests.formats.own import Cued

LOOKALIKES = ["007", "true", "1e-8", "1", "null", "~", "", "<<", "=", "2020-01-01", "a\x85b", text.PAIRS]
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters(), max_size=6),
    st.sampled_from(LOOKALIKES),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=3),
    max_leaves=6,
)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)
ODD = {"prices": {1: 2, 0.5: [{7: "007"}]}, "small": 1e-8, "texts": ["007", "true", "1e-8"]}
ODD |= {"limits": [math.inf, -math.inf, math.nan]}


@SEEDED
@given(VALUES)
@example(LOOKALIKES)
@example({text.PAIRS: [[1, 2]]})
@example("\udc80")  # as in a path that is not UTF-8
def test_any_value_comes_back_from_yaml_and_from_json(value):
    values = {"value": value}
    written = text.to_yaml(values).encode().decode()
    assert repr(text.from_yaml(written, "")) == repr(yaml.safe_load(written)) == repr(values)
    assert repr(json.loads(json.dumps(text.for_json(values)), object_hook=text.from_json)) == repr(values)


def test_hydra_reads_a_stored_config_alike():
    values = {"texts": ["1e-8", "1E5", "007", "true"], "small": 1e-8}
    assert OmegaConf.to_container(OmegaConf.create(text.to_yaml(values))) == values


@pytest.mark.parametrize(
    "edited",
    [
        *(
            "a: &x [1]\nb: *x",
            "a: {<<: {b: 1}, c: 2}",
            "a: !!str 1",
            "a: !!set {b}",
            "a: ${b}",
            "",
            "a: |\n 1",
        ),
        "a: [0x1f, 0o7, 010, 1_0, 1:30, yes, Off, ~, .inf, 2020-01-01, '1', 1e3]\nb:\na2: {}",
    ],
)
def test_yaml_that_was_edited_by_hand_is_read_as_ever(edited):
    assert repr(text.from_yaml(edited, "")) == repr(yaml.safe_load(edited))


@pytest.mark.parametrize(
    ("hostile", "complaint"),
    [
        ("a: " + "[" * 32 + "]" * 32, "nested too deeply"),
        ("a: " + "[" * 20_000, "nested too deeply"),
        ("a: " + "${" * 40 + "}" * 40, "nested too deeply"),
        ("a: " + "9" * 101, "too long a number"),
        ("a: &a [*a]", "too many items"),
        ("a: 1\n---\nb: 2", "cannot be read"),
        ("? [1]\n: 2", "cannot be read"),
    ],
    ids=range(7),
)
def test_the_limits_hold_for_a_stored_config(tmp_path, hostile, complaint):
    (tmp_path / "config.yaml").write_text(hostile)
    with pytest.raises(rlrun.UserError, match=complaint):
        RunFolder(tmp_path).read("config.yaml")


def test_some_curves_are_those_of_all_the_curves(tmp_path):
    folder, prefixes = RunFolder(tmp_path), ("final/", "solved/")
    for step in 1, 2:
        folder.log(step, {"solved/a": step, "my/final/b": 2, 'final/c,"final/': 3, "x,final/d": 4})
    with (tmp_path / "metrics.csv").open("a") as file:
        file.write("3,final/cut,1,2")
    expected = {key: curve for key, curve in folder.curves().items() if key.startswith(prefixes)}
    assert folder.curves(prefixes) == expected and len(expected) == 2


class Particular(Cued):
    def __init__(self, **options):
        assert not options or repr(options) == repr(ODD)


gymnasium.register("Particular-v0", Particular)


@pytest.mark.slow
def test_options_keep_their_types_through_a_sweep_eval_and_resume(cli):
    options = "prices={1:2,0.5:[{7:'007'}]} small=1e-8 texts=['007','true','1e-8'] limits=[inf,-inf,nan]"
    words = f"agent=random env=gym env.id={__name__}:Particular-v0 train.steps=20 tracking.video_frames=0"
    typed = [*words.split(), *(f"env.options.{word}" for word in options.split())]
    sweep = cli("train", "-m", *typed, "eval.episodes=1", "sweep.jobs=1", "seed=0,1", "--json")
    spec = JobSpec(Path(sweep["sweep_dir"]), 0)
    stored = checkpoint.load(spec.run.last)
    for config in spec.read_config(), spec.run.config(), stored.config:
        assert repr(config["env"]["options"]) == repr(ODD)
    assert rlrun.evaluate(spec.run.path, allow_import=True)["returns"]
    assert cli("resume", spec.run.path, "train.steps=40", "--allow-import", "--json")["steps"] >= 40


def test_an_opponents_config_keeps_its_types(tmp_path):
    stored = checkpoint.load(Path(__file__).with_name("2") / "checkpoint.safetensors")
    stored.config["env"]["options"] = ODD
    both = vars(stored) | {"path": tmp_path / "both", "opponents": {"rival": stored.as_opponent()}}
    checkpoint.Checkpoint(**both).write()
    again = checkpoint.load(tmp_path / "both")
    for each in again, again.opponent_checkpoints()["rival"]:
        assert repr(each.config["env"]["options"]) == repr(ODD)
