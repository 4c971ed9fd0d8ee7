"""The failures that reach a user as a message rather than a traceback."""

import contextlib
import difflib
import errno
import traceback
from collections.abc import Iterable, Iterator

from rlrun.redaction import scrubbed

MOST_CHOICES = 50  # that a message lists


class _Scrubbed(Exception):
    """An error whose message has its secrets removed, since it is printed, stored and uploaded."""

    def __init__(self, message: object = "") -> None:
        super().__init__(scrubbed(str(message)))


class UserError(_Scrubbed, ValueError):
    """Bad input, refused before anything is created. Exit status 2."""


class RunError(_Scrubbed, RuntimeError):
    """A run that had started cannot go on. Exit status 1."""


class Diverged(RunError):
    """Learning has given a number that is not finite."""

    def __init__(self, symptom: str) -> None:
        super().__init__(f"training diverged: {symptom}. Try a lower agent.lr")


class Interrupted(KeyboardInterrupt):
    """A run was stopped by a signal, and has saved. Exit status 128 + the signal's number."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal


class Pruned(Exception):
    """A sweep has given up on this run."""


class Paused(Exception):
    """A run has saved at the end of a generation, and waits for the rest of its population."""


def disk_trouble(error: BaseException) -> str | None:
    """A description of the error if it is a full disk or a read-only folder, and otherwise None."""
    codes = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO
    if not (isinstance(error, OSError) and error.errno in codes):
        return None
    return f"{error.strerror}: {error.filename}" if error.filename else error.strerror


def raised_at(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{place.filename}, line {place.lineno}"


@contextlib.contextmanager
def failing_on_exit() -> Iterator[None]:
    """Turns a `sys.exit` in users' code into an error, since `sys.exit(0)` would pass for our success."""
    try:
        yield
    except SystemExit as leaving:
        raise RunError(f"sys.exit({leaving.code!r}) was called at {raised_at(leaving)}") from None


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """The way out of a typo: the nearest valid choice, or else `otherwise`, or else all the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]}?"
    if otherwise:
        return otherwise
    names = sorted(by_lower.values())
    more = f", and {len(names) - MOST_CHOICES} more" * (len(names) > MOST_CHOICES)
    return f"Choose from: {', '.join(names[:MOST_CHOICES])}{more}." if names else "There are none."


@contextlib.contextmanager
def needing(packages: str, extra: str) -> Iterator[None]:
    """Turns a failed import into a message that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"This needs {packages} ({error}). Install rlrun's extra: pip install '.[{extra}]'"
        ) from None
