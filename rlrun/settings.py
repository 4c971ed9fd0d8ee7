"""Turns plain config values into typed dataclasses, and says what is wrong where they do not fit."""

import dataclasses
import functools
import importlib
import sys
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from rlrun.errors import UserError, suggest

T = TypeVar("T")


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


# Whole numbers may be written as 1e6.
DIGITS_AS_TEXT = BeforeValidator(lambda value: str(value) if type(value) is int else value)  # for a name
Int = Annotated[int, BeforeValidator(_not_a_flag)]
Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Count = Annotated[Int, Field(ge=0, le=10**15)]
PositiveCount = Annotated[Int, Field(ge=1, le=10**15)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Share = Annotated[Real, Field(gt=0, le=1)]
Discount = Annotated[Real, Field(ge=0, le=0.9999)]  # for exact values, which need not be finite at 1

# Released names of classes that now stand elsewhere. Stored runs and users' YAML files have them.
MOVED = {
    f"rlrun.{released}": f"rlrun.{now}"
    for released, now in {
        "agents.ddpg.DDPG": "agents.td3.TD3",
        "agents.explore.rule.Rule": "agents.explore.strategy.Strategy",
        "agents.explore.rule.Softmax": "agents.explore.strategy.Softmax",
        "envs.atari.AtariSpec": "envs.emulators.atari.AtariSpec",
        "envs.console.ConsoleSpec": "envs.emulators.console.ConsoleSpec",
        "envs.game.GameSpec": "envs.builtin.game.GameSpec",
        "envs.gym.GymSpec": "envs.gym.spec.GymSpec",
        "envs.ple.PleSpec": "envs.ple.spec.PleSpec",
        "envs.rideshare.RideshareSpec": "envs.builtin.rideshare.RideshareSpec",
        "envs.rps.RPSSpec": "envs.builtin.rps.RPSSpec",
        "envs.tennis.TennisSpec": "envs.builtin.tennis.TennisSpec",
        "envs.world.WorldSpec": "envs.builtin.world.WorldSpec",
        "envs.zoo.PettingZooSpec": "envs.zoo.spec.PettingZooSpec",
    }.items()
}

adapter: Any = functools.cache(TypeAdapter)


def parse(schema: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Builds the dataclass `schema`. `prefix`, such as "agent.", is where `values` stand in the config."""
    try:
        return adapter(schema).validate_python(values, extra="forbid")
    except ValidationError as error:
        problems = [_explain(problem, schema, prefix) for problem in error.errors()]
        raise UserError("\n".join(dict.fromkeys(problems))) from None


def plain(settings: Any) -> dict[str, Any]:
    """A dataclass as the values that a YAML or JSON file can hold."""
    return to_jsonable_python(adapter(type(settings)).dump_python(settings), inf_nan_mode="constants")


def _explain(problem: Mapping[str, Any], schema: type, prefix: str) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    key, value = prefix + ".".join(path), problem["input"]
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    match problem["type"]:
        case "unexpected_keyword_argument":
            parent = key.removesuffix(path[-1])
            known = [parent + name for name in _field_names(schema, path[:-1])]
            return f"{key}={value} is not a setting. {suggest(key, known)}"
        case "missing":
            return f"{key} has no value. Add {key}=VALUE."
        case "literal_error":
            choices = problem["ctx"]["expected"].replace("'", "").replace(" or ", ", ").split(", ")
            return f"{key}={value} is not a choice. {suggest(str(value), choices)}"
        case "tuple_type" | "list_type":
            return f"{key}={value}: should be a list, written in brackets as '{key}=[...]'."
        case "dataclass_type" | "dict_type":
            return f"{key}={value}: {key} is a section. Set one of its keys, as {key}.KEY=VALUE."
    if isinstance(value, Mapping):  # a rule about a whole section
        return f"{key.rstrip('.')}: {reason}."
    return f"{key}={value}: {reason}."


def _field_names(schema: Any, path: list[str]) -> list[str]:
    for name in path:
        schema = typing.get_type_hints(schema).get(name)
        if not dataclasses.is_dataclass(schema):
            return []
    return [field.name for field in dataclasses.fields(schema)]


def search_working_directory() -> None:
    """Lets a user's modules be imported from the folder that they run in, as `python -m` does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_for_id(env_id: str) -> Any:
    """The module of an id written as "module:name", or None."""
    if not (module := env_id.rpartition(":")[0]):
        return None
    search_working_directory()
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"env.id={env_id}: {module} cannot be imported ({error}).") from None


def import_class(path: str, key: str, base: type[T]) -> type[T]:
    """The subclass of `base` that the config key `key` names as "module.Class"."""
    module, _, name = MOVED.get(str(path), str(path)).rpartition(".")
    search_working_directory()
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{key}={path} cannot be imported ({error}). Write it as module.Class, "
            "with the module installed or in the current folder."
        ) from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{key}={path} is not a subclass of {base.__name__}.")
    return found
