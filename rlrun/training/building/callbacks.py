"""The `callbacks` of a config."""

import inspect
from collections.abc import Mapping
from typing import Any

from rlrun.arguments import TARGET, Call, call_of
from rlrun.callbacks import Callback
from rlrun.config.variables import looked_up, secrets_in
from rlrun.errors import UserError
from rlrun.importing import import_class

Entry = str | Mapping[str, Any]


def callback_maker(entry: Entry) -> Call:
    """Checks a callback's class and argument names, and returns the call that builds it.

    Nothing is built here, since a callback may open a file.
    """
    entry = {TARGET: entry} if isinstance(entry, str) else entry
    if not (isinstance(entry, Mapping) and isinstance(path := entry.get(TARGET), str)):
        raise UserError(f"callbacks: {entry} names no class. Write it as {{_target_: module.Class, ...}}.")
    kind = import_class(path, "callbacks: _target_", Callback)
    call = call_of(looked_up(entry, "callbacks"), "callbacks", kind)
    try:
        inspect.signature(kind).bind(*call.args, **call.keywords)
    except TypeError as error:
        takes = ", ".join(inspect.signature(kind).parameters) or "no arguments"
        raise UserError(f"callbacks: {path} {error}. It takes {takes}.") from None
    return call


def new_callback(entry: Entry) -> Callback:
    make = callback_maker(entry)
    try:
        callback = make()
    except UserError:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(f"callbacks: {make.func.__name__} cannot take {entry}: {error}.") from None
    vars(callback)["_secrets"] = secrets_in(entry, "callbacks")  # kept out of its saved state
    return callback
