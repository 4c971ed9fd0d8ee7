"""The `callbacks` of a config."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any

from rlrun.callbacks import Callback
from rlrun.config.importing import import_class
from rlrun.config.variables import looked_up, secrets_in
from rlrun.errors import UserError

Entry = str | Mapping[str, Any]


def callback_maker(entry: Entry) -> functools.partial[Callback]:
    """Checks the class and the names of its arguments. It builds nothing, since that may open a file."""
    arguments = {"_target_": entry} if isinstance(entry, str) else entry
    arguments = dict(arguments) if isinstance(arguments, Mapping) else {}
    if not isinstance(path := arguments.pop("_target_", None), str):
        raise UserError(f"callbacks: {entry} names no class. Write it as {{_target_: module.Class, ...}}.")
    kind = import_class(path, "callbacks: _target_", Callback)
    try:
        inspect.signature(kind).bind(**arguments)
    except TypeError as error:
        takes = ", ".join(inspect.signature(kind).parameters) or "no arguments"
        raise UserError(f"callbacks: {path} {error}. It takes {takes}.") from None
    return functools.partial(kind, **looked_up(arguments, "callbacks"))


def new_callback(entry: Entry) -> Callback:
    make = callback_maker(entry)
    try:
        callback = make()
    except (TypeError, ValueError) as error:
        raise UserError(f"callbacks: {make.func.__name__} cannot take {entry}: {error}.") from None
    vars(callback)["_secrets"] = secrets_in(entry, "callbacks")  # which its saved state must not hold
    return callback
