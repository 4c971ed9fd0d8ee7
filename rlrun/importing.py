"""Imports the classes and modules that a config names."""

import importlib
import sys
from pathlib import Path
from typing import Any, TypeVar

from rlrun.errors import UserError

T = TypeVar("T")


def search_working_directory() -> None:
    """Lets a user's modules be imported from the folder that they run in, as `python -m` does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_for_id(env_id: str) -> Any:
    """Imports and returns the module of an id written as "module:name". Returns None for a plain id."""
    if not (module := env_id.rpartition(":")[0]):
        return None
    search_working_directory()
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"env.id={env_id}: {module} cannot be imported ({error}).") from None


def users_classes(kind: type) -> list[type]:
    """The classes in `kind`'s inheritance chain, itself included, that are not rlrun's own."""
    return [each for each in kind.__mro__ if not each.__module__.startswith("rlrun.")]


def import_class(path: str, key: str, base: type[T]) -> type[T]:
    """The subclass of `base` that the config key `key` names as "module.Class"."""
    module, _, name = str(path).rpartition(".")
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
