"""Whatever our parsers are given, they answer with a result or with a short message."""

import contextlib
import io
import json
import os
import shutil

import pytest
import yaml
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from rlrun.cli.main import main
from rlrun.config.library import Library
from rlrun.config.overrides import as_changes
from rlrun.errors import UserError
from rlrun.games.maps import read_map
from rlrun.runs.where import chosen, conditions
from rlrun.sweeps.space import read_space
from rlrun.training.building.compose import compose
from tests.formats.test_formats import RELEASED, unpack

pytestmark = pytest.mark.slow
seeded = settings(
    max_examples=int(os.environ.get("EXAMPLES", 150)),
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
LIBRARY = Library()

KEYS = """seed name env agent network preset schedule sweep agent.lr agent.replay agent._target_ env.options
    env.options.a env.name env.obs network.hidden train.levels train.changes schedule.lr.shape tracking.tags.a
    callbacks output_dir sweep.trials hydra/launcher tags.a a@b ~agent ~seed +a ~env.name env.0""".split()  # noqa: SIM905
ATOMS = st.sampled_from(
    [
        "0",
        "1",
        "-1",
        "0.5",
        "1e400",
        "1e-400",
        "nan",
        "inf",
        "null",
        "true",
        "a",
        "ppo",
        "''",
        "???",
        "${a}",
        "${seed}",
        "9" * 30,
    ]
)
FUNCTIONS = st.sampled_from("range interval choice tag glob sort shuffle int float str bool".split())  # noqa: SIM905


def _compound(parts):
    joined = st.lists(parts, max_size=3).map(",".join)
    return (
        joined
        | joined.map("[{}]".format)
        | parts.map("{{a:{}}}".format)
        | st.builds("{}({})".format, FUNCTIONS, joined)
    )


SIGNS = st.text("a1 ,.=:'\"\\[]{}()$~+@/\n\0é", max_size=8)
VALUES = st.recursive(ATOMS, _compound, max_leaves=5) | SIGNS | st.text(max_size=6)
WORDS = st.lists(st.builds("{}={}".format, st.sampled_from(KEYS), VALUES) | SIGNS, min_size=1, max_size=2)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a/.", max_size=3),
    lambda parts: st.lists(parts, max_size=2) | st.dictionaries(st.sampled_from("ab"), parts),
    max_leaves=3,
)


@contextlib.contextmanager
def result_or_message():
    try:
        yield
    except UserError as error:
        assert 0 < len(str(error)) < 1500


@seeded
@given(WORDS)
@example(["+="])
@example(["preset="])
def test_overrides(words):
    with result_or_message():
        assert isinstance(as_changes(words), dict)
    with result_or_message():
        assert compose(words, LIBRARY).run.train.steps >= 0


@seeded
@given(WORDS, st.sampled_from(["grid", "tpe", "pbt"]))
@example(["agent.lr=range(0,1,0)"], "tpe")
@example(["agent.lr=range(0,nan)"], "tpe")
@example(["agent.lr=interval(0,inf)"], "tpe")
def test_search_spaces(words, method):
    with result_or_message():
        for axis in read_space([f"sweep={method}", *words], LIBRARY).axes:
            assert axis.choices or -float("inf") < axis.low < axis.high < float("inf")


@seeded
@given(WORDS)
@example(["seed=glob(a)"])
def test_where(words):
    facts = [{"seed": 1, "name": "a", "network.hidden": [1], "env.name": "a"}, {"seed": None, "tags.a": "1"}]
    with result_or_message():
        assert len(chosen(conditions(words), facts)) == 2


@seeded
@given(st.text("s.ofxS \t\r\n\ufeffé", max_size=30), st.binary(max_size=8), st.text(max_size=300))
def test_maps(tmp_path, text, more, name):
    (path := tmp_path / "map.txt").write_bytes(text.encode() + more)
    for source in text.split("\n"), str(path), name:
        with result_or_message():
            rows = read_map(source)
            assert len(set(map(len, rows))) == 1 and "".join(rows).count("s") == 1


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """A sweep, with its two jobs."""
    outputs = unpack(str(RELEASED), tmp_path_factory.mktemp("stored"))
    (sweep,) = outputs.glob("sweeps/*")
    for run in outputs.glob("runs/*"):
        if not run.name.startswith(sweep.name):
            shutil.rmtree(run)
    return outputs


def _spoilt(value, data):
    """With one value, at any depth, replaced or dropped."""
    if not (isinstance(value, dict | list) and value and data.draw(st.integers(0, 5))):
        return data.draw(JSON)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = _spoilt(value[key], data)
    if not data.draw(st.integers(0, 5)):
        del value[key]
    return value


@seeded
@given(st.data())
def test_run_folders(outputs, data):
    names = "run.json", "config.yaml", "mlflow.json", "plan.json", "metrics.csv"
    path = data.draw(st.sampled_from(sorted(each for name in names for each in outputs.glob(f"*/*/{name}"))))
    whole = path.read_bytes()
    if path.suffix == ".csv" or not data.draw(st.integers(0, 9)):
        path.write_bytes(whole[: data.draw(st.integers(0, len(whole)))] + data.draw(st.binary(max_size=9)))
    else:
        load, dump = (json.loads, json.dumps) if path.suffix == ".json" else (yaml.safe_load, yaml.safe_dump)
        path.write_text(dump(_spoilt(load(whole), data)))
    commands = [
        "list runs",
        "list runs --where seed=0",
        "clean",
        f"report --out {outputs}/a.md",
        "eval latest",
    ]
    try:
        for command in commands:
            with contextlib.redirect_stderr(io.StringIO()) as said:
                status = main([*command.split(), f"output_dir={outputs}"])
            assert status in (0, 2) and len(said.getvalue()) < 1500, said.getvalue()
    finally:
        path.write_bytes(whole)
