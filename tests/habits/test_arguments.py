"""A config's values reach a user's code with the types that it asks for."""

import functools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Optional

import numpy as np
import pytest
import yaml
from numpy.typing import ArrayLike, NDArray

import rlrun
from rlrun.arguments import built, parse_own, prepared
from rlrun.config.layers import changed
from rlrun.config.parsing import plain
from rlrun.envs.builtin.game import GameSpec
from rlrun.errors import UserError
from rlrun.games.catcher import Catcher
from rlrun.runs.trust import outside_code, refuse_outside_code
from rlrun.training.building.check import env_spec
from rlrun.training.building.compose import compose
from tests.commands import client
from tests.habits import typed
from tests.habits.cases import BRIEF, LIBRARY

HERE = typed.__name__
TILL = f"{{_target_:{HERE}.Till,pay:2}}"
SHOP = ["env=gym", f"env.id={HERE}:TypedShop-v0", f"env.options.till={TILL}", "env.options.bonus=[0.25,0.25]"]


class Size(NamedTuple):
    rows: int
    columns: int


def received(annotation, value):
    def receiver(x):
        pass

    receiver.__annotations__["x"] = annotation
    return built(prepared({"x": value}, "env.options", receiver))["x"]


def factory(name):
    return ["env=gym", f"env.factory={HERE}:{name}"]


def first_rewards(words, steps=1):
    envs = compose(["agent=random", *words], LIBRARY).env.build(3, "eval")
    try:
        obs = envs.reset([0, 1, 2])
        actions = np.zeros(obs.shape[: 1 + bool(envs.layout.players)], np.int64)
        return [envs.step(actions, np.ones(3, bool)).reward.tolist() for _ in range(steps)][-1]
    finally:
        envs.close()


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (tuple, [1, 2], (1, 2)),
        (tuple[tuple[int, int], ...], [[1, 2], [3, 4]], ((1, 2), (3, 4))),
        (tuple[Path, list[int]], ["a", [1]], (Path("a"), [1])),
        (Size, [1, 2], Size(1, 2)),
        (int | tuple[int, int], [1, 2], (1, 2)),
        (int | tuple[int, int], 1, 1),
        (Optional["tuple[int, int]"], [1, 2], (1, 2)),
        (Annotated[tuple[int, ...], "sides"], [1], (1,)),
        (Sequence[tuple[int, int]], [[1, 2]], [(1, 2)]),
        (dict[int, tuple[int, int]], {1: [1, 2]}, {1: (1, 2)}),
        (np.ndarray, [1, -0.5], np.array([1, -0.5])),
        (NDArray[np.float32] | None, [[1, 2]], np.float32([[1, 2]])),
        ("npt.NDArray[np.uint8]", [1, 2], np.uint8([1, 2])),
        (NDArray[np.floating], [1, 2], np.array([1.0, 2.0])),
        (NDArray[Any], [1, 2], np.array([1, 2])),
        (NDArray[np.float32] | None, None, None),
        (Path, "a/b", Path("a/b")),
        (os.PathLike[str] | Sequence[int], "a", Path("a")),
        # What fits as it is stays so.
        (str | Path, "a", "a"),
        (tuple[int, ...] | list[int], [1], [1]),
        (ArrayLike, [1], [1]),
        (Any, [1], [1]),
        ("nowhere.Thing", [1], [1]),
        ("a list of sides", [1], [1]),
        (tuple, "007", "007"),
    ],
)
def test_a_value_takes_the_type_that_its_annotation_asks_for(annotation, value, expected):
    assert repr(received(annotation, value)) == repr(expected)


def test_annotations_are_found_through_bases_and_partials():
    class Passes(typed.Shop):
        def __init__(self, size: tuple = (), **more):
            pass

    arguments = built(prepared({"size": [1], "bonus": [1], "other": [1]}, "", functools.partial(Passes)))
    assert repr(arguments) == repr({"size": (1,), "bonus": np.float32([1]), "other": [1]})


def test_targets_are_built_at_any_depth_with_hydras_args_and_partial():
    summed = {"_target_": f"{HERE}.Till.of_sum", "_args_": [[1, 2]]}
    first, later = received(
        tuple, [{"deep": summed}, {"_target_": f"{HERE}:Till", "pay": 4, "_partial_": True}]
    )
    assert (first["deep"].pay, later().pay, later(pay=5).pay) == (3, 4, 5)
    space = received(Any, {"_target_": "gymnasium.spaces.Box", "low": [0, 1], "high": [2, 3]})
    assert space.high.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (Any, {"_target_": "nowhere.Thing"}, r"x\._target_=nowhere.Thing cannot be imported"),
        (Any, [{"_target_": "Till"}], r"x\.0\._target_=Till cannot be imported"),
        (Any, {"_target_": None}, r"x\._target_=None names no class"),
        (Any, {"_target_": "math.pi"}, r"x\._target_=math.pi is a float"),
        (Any, {"_target_": f"{HERE}.Till", "pai": 1}, r"x=.* cannot be built: .*'pai'"),
        (Any, {"_target_": "math.sqrt", "_args_": 4}, r"x\._args_=4: should be a list"),
        (np.ndarray, [[1], [1, 2]], r"x=\[\[1\], \[1, 2\]\] cannot be built"),
        (NDArray[np.int64], [0.5], r"x=\[0.5\] cannot be built: .* int64"),
        (NDArray[np.uint8], [300], r"x=\[300\] cannot be built: .* uint8"),
        (NDArray[np.float32], [None], r"x=\[None\] cannot be built: .* only numbers"),
    ],
)
def test_what_cannot_be_built_is_refused_in_one_line(annotation, value, message):
    with pytest.raises(UserError, match=rf"^env\.options\.{message}[^\n]*$"):
        received(annotation, value)


@pytest.mark.parametrize("words", [SHOP, [*factory("Shop"), *SHOP[2:]]], ids=["id", "factory"])
def test_each_copy_of_an_environment_gets_objects_of_its_own(words):
    assert first_rewards(words) == [2.5] * 3


def test_and_so_does_each_copy_of_a_pettingzoo_environment():
    words = ["env=pettingzoo", f"env.id={HERE}:parallel_env", SHOP[2], "env.options.pays=[3,3,3,3]"]
    assert first_rewards(words, steps=2) == [6] * 3


def test_wrappers_get_arrays_and_tuples():
    wrappers = f"[{{_target_:{HERE}.Weighted,weights:[1,-0.5]}},{{_target_:{HERE}.Tiled,_args_:[[2,3]]}}]"
    words = [*factory("TwoAims"), f"env.wrappers={wrappers}"]
    assert first_rewards(words) == [2] * 3
    assert compose(words, LIBRARY).env.converter.observations.outside.shape == (2, 3)
    with pytest.raises(rlrun.RunError, match=r"reward of shape \(2,\).*env\.wrappers"):
        first_rewards(factory("TwoAims"))


@dataclass(frozen=True)
class Windy(Catcher):
    wind: NDArray[np.float32] | None = None
    till: typed.Till | None = None


def test_a_games_dataclass_gets_arrays_and_objects():
    section = LIBRARY.values(["env=catcher"])["env"] | {"game": f"{__name__}.Windy"}
    options = {"wind": [1, 2], "till": {"_target_": f"{HERE}.Till", "pay": 2}}
    spec = env_spec(section | {"options": options})
    assert isinstance(spec, GameSpec) and plain(spec)["options"] == options
    assert (spec.instance.wind.dtype, spec.instance.till.pay) == (np.float32, 2)


def test_a_dataclass_whose_annotation_names_no_type_is_refused():
    with pytest.raises(UserError, match=r"^agent: an annotation of Lost .* TYPE_CHECKING"):
        parse_own(make_dataclass("Lost", [("x", "Nowhere")]), {"x": 1}, "agent")


ODD = {"a": {1: 2, 0.5: "x", False: [{3: None}], "1": "007"}, "b": "true", "c": None, "d": {}, "e": [[], {}]}
ODD |= {"f": math.nan, "g": -math.inf}


def test_options_are_stored_as_they_were_given():
    spec = env_spec(
        LIBRARY.values(["env=gym"])["env"] | {"factory": "tests.safety.cases:Pays", "options": ODD}
    )
    assert repr(plain(spec)["options"]) == repr(ODD)


TARGET = {"_target_": "rlrun.load_policy"}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("env.options.x", TARGET),
        ("env.options.x", [[TARGET]]),
        ("env.options.x", {"1": 0, 1: [TARGET]}),
        ("env.wrappers", TARGET),
        ("env.wrappers", [{"_target_": "rlrun.HideEntries", "entries": [TARGET]}]),
        ("callbacks", [{"_target_": "rlrun.StopOnNoImprovement", "patience": TARGET}]),
        ("train.levels", [{"options": {"x": TARGET}}]),
        ("eval.held_out", [{"env.options.x._target_": "rlrun.load_policy"}]),
        ("agent.lr", TARGET),
        ("network.activation", TARGET),
        ("explore.weight", TARGET),
    ],
)
def test_a_stored_target_needs_leave_wherever_it_stands_unless_it_has_just_been_typed(key, value):
    harmless = LIBRARY.values(["agent=dqn", "env=catcher"]) | {"callbacks": ["rlrun.StopOnNoImprovement"]}
    assert not outside_code(changed(harmless, {"train.levels": [{"options.my_target_size": 1}]}))
    stored = changed(harmless, {key: value})
    for others in {}, {key.rpartition(".")[0]: {"other": 1}}:
        with pytest.raises(UserError, match=rf"through {key}.*--allow-import"):
            refuse_outside_code(stored, others)
    refuse_outside_code(stored, {key: value})


@pytest.mark.parametrize("text", ["${oc.env:HOME}", "module:name"])
def test_a_key_does_not_hide_another_that_is_spelt_alike(text):
    assert outside_code({"env": {"id": "CartPole-v1", "options": {"x": {1: text, "1": 0}}}})


def test_typing_an_argument_does_not_allow_the_stored_target():
    with pytest.raises(UserError, match="--allow-import"):
        refuse_outside_code({"env": {"options": {"x": TARGET | {"a": 1}}}}, {"env.options.x": {"a": 1}})


def test_a_level_keeps_keys_that_are_not_text_and_builds_its_targets():
    words = ["agent=random", *factory("PriceList"), "env.options.prices={1:2}"]
    (level,) = compose([*words, "eval.held_out=[{options:{prices:{1:3}}}]"], LIBRARY).held_out
    assert level.options == {"prices": {1: 3}}
    assert (
        first_rewards([*SHOP, "train.levels=[{options:{till:{pay:1}}},{options:{till:{pay:4}}}]"])
        == [4.5] * 3
    )


@pytest.mark.slow
def test_targets_hold_with_workers_and_through_eval_resume_and_export(cli):
    notes = f"callbacks=[{{_target_:{HERE}.Notes,file:notes.txt,till:{TILL}}}]"
    network = ["network._target_=tests.habits.typed_network.Gated", "network.gate={_target_:torch.nn.ELU}"]
    words = ["agent=dqn", *SHOP, *BRIEF, "env.workers=2", notes, *network, "network.sizes=[4,5]"]
    assert cli("train", *words, "--json")["eval"]["return_mean"] == 25
    assert Path("notes.txt").read_text() == "2"
    assert "env.options.till=" in cli("eval", "latest", status=2)
    assert cli("eval", "latest", "--allow-import", "--json")["return_mean"] == 25
    assert cli("resume", "latest", "train.steps=600", "--allow-import", "--json")["eval"]["return_mean"] == 25
    cli("export", "latest", "--allow-import", "--onnx", "policy.onnx")
    assert Path("policy.onnx").exists()


@pytest.mark.slow
def test_a_sweep_varies_a_targets_argument_and_refuses_a_scripts_class(cli, monkeypatch):
    words = ["agent=random", *SHOP, *BRIEF]
    runs = cli("train", "-m", *words, "env.options.till.pay=1,3", "--json")["runs"]
    scores = [cli("eval", run["run_dir"], "--allow-import", "--json")["return_mean"] for run in runs]
    assert sorted(scores) == [15, 35]
    monkeypatch.setattr("__main__.Till", typed.Till, raising=False)
    refusal = cli("train", "-m", *words, "env.options.till._target_=__main__.Till", "seed=0,1", status=2)
    assert "other processes" in refusal


@pytest.mark.slow
def test_an_agents_settings_get_arrays_and_objects_and_are_stored_as_written(cli):
    section = {"bias": {"scores": [1.0, 3.0, 2.0]}, "till": {"_target_": f"{HERE}.Till", "pay": -1}}
    Path("conf/agent").mkdir(parents=True)
    Path("conf/agent/biased.yaml").write_text(yaml.safe_dump({"_target_": f"{HERE}.Biased", **section}))
    run = cli("train", "--config-dir", "conf", "agent=biased", *SHOP, *BRIEF, "--json")["run_dir"]
    stored = yaml.safe_load(Path(run, "config.yaml").read_text())["agent"]
    assert stored == {"name": "biased", "_target_": f"{HERE}.Biased", **section}
    cli("resume", "latest", "train.steps=600", "--allow-import")
    assert rlrun.load_policy("latest", allow_import=True)(np.zeros(3)) == 0


@pytest.mark.slow
def test_keys_that_are_not_text_reach_eval_resume_and_mlflow(cli):
    result = cli("train", "agent=random", *factory("PriceList"), "env.options.prices={1:2}", *BRIEF, "--json")
    assert result["eval"]["return_mean"] == 20
    assert cli("eval", "latest", "--allow-import", "--json")["return_mean"] == 20
    assert cli("resume", "latest", "train.steps=600", "--allow-import", "--json")["eval"]["return_mean"] == 20
    params = client(Path("outputs").resolve()).get_run(result["run_id"]).data.params
    assert params["env.options.prices.1"] == "2"


@pytest.mark.slow
def test_odd_options_from_python_reach_eval_and_rerun(cli):
    Path("expected.txt").write_text(repr(sorted(ODD.items())))
    quick = {key: int(value) for key, _, value in (word.partition("=") for word in BRIEF)}
    rlrun.train(
        {"agent": "random", "env": "gym", "env.factory": f"{HERE}:Witness", "env.options": ODD, **quick}
    )
    assert cli("eval", "latest", "--allow-import", "--json")["return_mean"] == 10
    assert cli("rerun", "latest", "--allow-import", "--json")["eval"]["return_mean"] == 10
