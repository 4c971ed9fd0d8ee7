"""Turns plain config values into typed dataclasses, and says what is wrong where they do not fit."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from rlrun.config.other_tools import suggest_key
from rlrun.config.switches import UnusedKeys
from rlrun.errors import UserError, suggest

T = TypeVar("T")


def _adapter(schema: Any) -> TypeAdapter[Any]:
    # A user's settings may hold arrays and other objects. Pydantic takes no config for a bare dataclass.
    wrapped = typing.cast(Any, typing.NewType("Settings", schema))
    return TypeAdapter(wrapped, config={"arbitrary_types_allowed": True})


adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(_adapter)


def parse(schema: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Builds the dataclass `schema`. `prefix`, such as "agent.", is the place of `values` in the config."""
    try:
        return adapter(schema).validate_python(values, extra="forbid")
    except ValidationError as error:
        lines, unknown = [], {}
        for problem in error.errors():
            lines.append(_explain(problem, schema, prefix))
            if problem["type"] == "unexpected_keyword_argument":
                unknown[prefix + ".".join(map(str, problem["loc"]))] = lines[-1]
        message = "\n".join(dict.fromkeys(lines))
        raise (UnusedKeys(unknown, message) if unknown else UserError(message)) from None


def plain(settings: Any) -> dict[str, Any]:
    """Converts a dataclass to the values that a YAML file can hold."""
    return plain_value(adapter(type(settings)).dump_python(settings))


def plain_value(value: Any) -> Any:
    """Converts a value to the types that YAML has. A dict's keys keep their types, as they do in YAML."""
    if isinstance(value, dict):
        return {plain_value(key): plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_value(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return to_jsonable_python(value, inf_nan_mode="constants")


def _explain(problem: Mapping[str, Any], schema: type, prefix: str) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    key, value = prefix + ".".join(path), problem["input"]
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    match problem["type"]:
        case "unexpected_keyword_argument":
            parent = key.removesuffix(path[-1])
            known = [parent + name for name in _field_names(schema, path[:-1])]
            return f"{key}={value} is not a setting. {suggest_key(key, known)}"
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
        return f"{key.rstrip('.')}: {reason.removesuffix('.')}."
    return f"{key}={value}: {reason}."


def _field_names(schema: Any, path: list[str]) -> list[str]:
    for name in path:
        schema = typing.get_type_hints(schema).get(name)
        if not dataclasses.is_dataclass(schema):
            return []
    return [field.name for field in dataclasses.fields(schema)]
