"""A default lives in YAML. Where Python needs one too, the two are equal."""

import dataclasses
from pathlib import Path

import pytest
import yaml

from rlrun.config.parsing import parse, plain
from rlrun.envs.builtin.tennis import TennisSpec
from rlrun.envs.spec import EnvSpec, Solved
from rlrun.games.rideshare import City
from rlrun.importing import import_class
from tests.envs.specs import spec_from

FOLDER = Path(__file__).parents[2] / "conf" / "env"
FILES = {path.stem: yaml.safe_load(path.read_text(encoding="utf-8")) for path in FOLDER.glob("*.yaml")}
SHARED = {field.name for field in dataclasses.fields(EnvSpec)} - {"num_envs"}
MADE_BY_GYMNASIUM = ("_game", "_world")


def defaults_of(kind):
    return {
        field.name: field.default_factory() if field.default is dataclasses.MISSING else field.default
        for field in dataclasses.fields(kind)
        if not field.default is field.default_factory is dataclasses.MISSING
    }


@pytest.mark.parametrize("name", sorted(name for name in FILES if "_target_" in FILES[name]))
def test_a_class_repeats_its_file_only_if_it_is_also_made_without_it(name):
    values = FILES[name]
    defaults = defaults_of(import_class(values["_target_"], "env._target_", EnvSpec))
    repeated = {key: value for key, value in defaults.items() if key in values.keys() - SHARED}
    if name in MADE_BY_GYMNASIUM:
        repeated |= {"pixels": plain(repeated["pixels"])} if "pixels" in repeated else {}
    assert repeated == {key: values[key] for key in repeated if name in MADE_BY_GYMNASIUM}


def test_the_classes_that_are_made_in_python_agree_with_their_files():
    assert plain(Solved()) == FILES["_solved"]["solved"]
    assert plain(City()) == FILES["rideshare"]["options"]
    assert TennisSpec(num_envs=1).filled_in() == dataclasses.replace(spec_from("tennis"), solved=Solved())


@pytest.mark.parametrize(
    "name", sorted(name for name in FILES if "_world" in FILES[name].get("defaults", ()))
)
def test_and_so_do_the_worlds(name):
    world = import_class(FILES[name]["game"], "env.game", object)
    assert parse(world, FILES[name]["options"]) == world()
