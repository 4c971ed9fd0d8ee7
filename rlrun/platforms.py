"""The code that differs between Windows and other systems: shells, signals, pipes and open files."""

import contextlib
import multiprocessing.connection
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

WINDOWS = sys.platform == "win32"
PATIENCE = 10  # seconds to wait for a file that another process has open

# `OWN_GROUP` holds Popen's options for a helper that Ctrl-C must not reach.
if sys.platform == "win32":
    OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    OWN_GROUP: dict[str, Any] = {"start_new_session": True}
    STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def handing_down(handles: Sequence[int]) -> dict[str, Any]:
    """Popen's options for a child that inherits these pipe handles, and no others."""
    if sys.platform != "win32":
        return {"pass_fds": handles}
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": list(handles)})}


def inherited(handle: int) -> Any:
    """Opens a connection on an inherited pipe handle. This process's own children do not inherit it."""
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, False)
        return multiprocessing.connection.PipeConnection(handle)
    os.set_inheritable(handle, False)
    return multiprocessing.connection.Connection(handle)


def signal_main_thread(number: int) -> None:
    """Sends a signal to the main thread, waking it from a sleep. On Windows, only SIGINT wakes it."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


def patiently(action: Callable[P, T], *args: P.args, **keywords: P.kwargs) -> T:
    """Calls `action`, and on Windows retries it for up to `PATIENCE` seconds after a PermissionError.

    Windows will not replace or delete a file that is open, nor open one that is being replaced.
    """
    deadline = time.monotonic() + PATIENCE * WINDOWS
    while True:
        try:
            return action(*args, **keywords)
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)


def quoted(word: str) -> str:
    """Quotes a word so that it can be pasted into a shell: on Windows, into both cmd and PowerShell."""
    if not WINDOWS:
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Backslashes are special only before a quote, the closing one included.
    return '"' + re.sub(r'(\\*)("|\Z)', lambda found: found[1] * 2 + '\\"' * len(found[2]), word) + '"'


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(quoted, words))


def with_variable(name: str, value: str, command: str) -> str:
    """A command line that sets an environment variable first. On Windows, it is written for PowerShell."""
    if WINDOWS:
        return "$env:{}='{}'; {}".format(name, value.replace("'", "''"), command)
    return f"{name}={quoted(value)} {command}"


@contextlib.contextmanager
def with_arguments(arguments: Sequence[str]) -> Iterator[None]:
    """Replaces the arguments in `sys.argv` for the duration of the block."""
    before, sys.argv[1:] = sys.argv[1:], arguments
    try:
        yield
    finally:
        sys.argv[1:] = before


def split_words(line: str) -> list[str]:
    """Splits a line into words as a shell would. On Windows, a backslash escapes nothing."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if WINDOWS else "\\"
    return list(lexer)
