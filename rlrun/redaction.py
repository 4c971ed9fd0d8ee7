"""Keeps passwords, and text from environment variables, out of what is stored for others or printed."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

HIDDEN = "***"
SHORTEST_SECRET = 4  # in characters; shorter text would match all over other text

_NAME = (
    r"[\w-]*?(?:password|passwd|passphrase|api_?key|secret_?key|(?:access|api|auth)_?token|(?:api|client)_?secret)"
    r"|token|secret"
)
_REFERENCE = r"\$\{[^}]*\}"
_USER = rf"(?:{_REFERENCE}|[^/:\s,'\"])*+"
_IN_A_URL = re.compile(
    r"://(?P<key>[^/:@\s,'\"]+):@"
    rf"|(?:https?|wss?)://{_USER}:\d+/"  # a port and a path, which may hold "@"
    rf"|://{_USER}:(?P<password>[^/\s]+|(?:(?!://)[^\s@])+)@"
    r"|(?:https?|wss?|grpcs?|nats)://(?P<token>[^/:@\s?#,'\"]+)@"
    r"|(?<![\w.-])[\w.-]+:(?P<mysql>[^\s@]+)@(?:tcp|unix)\("
    rf"|[?&;](?:{_NAME}|pass|pwd|sig|signature|key)\\?=(?P<query>{_REFERENCE}|[^\s&;#'\",\]}}]+)",
    re.IGNORECASE,
)
# Finds a password in an override or a dict. Numbers, booleans and the placeholder VALUE in rlrun's advice are
# not passwords.
_BY_NAME = re.compile(
    rf"(?<![\w-])(?:{_NAME})['\"]?(?:=|: ?)(?!(?:null|none|true|false|value|[\d.]+)(?:[\s,.}}\]']|$))"
    rf"(?:'(?P<single>(?:\\.|[^'\\])+)'|\"(?P<double>(?:\\.|[^\"\\])+)\""
    rf"|(?P<bare>{_REFERENCE}|(?:\\.|[^\s,&;}}\]'\"])+))",
    re.IGNORECASE,
)

_in_use: dict[str, str] = {}  # each secret that was passed to a user's code, with the text that replaces it


def _hidden(match: re.Match[str]) -> str:
    if not match.lastgroup or match[match.lastgroup].startswith("${"):  # a reference gives nothing away
        return match[0]
    start, end = match.span(match.lastgroup)
    return match.string[match.start() : start] + HIDDEN + match.string[end : match.end()]


def without_password(text: str) -> str:
    return _BY_NAME.sub(_hidden, _IN_A_URL.sub(_hidden, text) if "://" in text or "@" in text else text)


@functools.lru_cache(maxsize=10_000)  # a table of runs asks about the same keys for each
def is_password_key(key: str) -> bool:
    return bool(re.fullmatch(_NAME, key.rpartition(".")[2], re.IGNORECASE))


def mapped_text(value: Any, change: Callable[[str, str], Any], place: str = "") -> Any:
    """A copy of nested values, with each string replaced by `change(place, text)`.

    A place is a dotted key, such as `callbacks.0.url`.
    """
    if isinstance(value, str):
        return change(place, value)
    prefix = f"{place}." if place else ""
    if isinstance(value, Mapping):
        return {key: mapped_text(item, change, f"{prefix}{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped_text(item, change, f"{prefix}{index}") for index, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    return value


def texts_in(value: Any, place: str = "") -> dict[str, str]:
    """Every string in nested values, by its dotted key."""
    found: dict[str, str] = {}
    mapped_text(value, found.setdefault, place)
    return found


def _redacted(place: str, text: str) -> str:
    return HIDDEN if text and is_password_key(place) and "${" not in text else without_password(text)


def redacted(value: Any, place: str = "") -> Any:
    """A copy of plain values, such as a config or a result, without the passwords."""
    return mapped_text(value, _redacted, place)


def passwords_in(values: Any) -> dict[str, str]:
    """Every string that holds a password, by its dotted key."""
    return {place: text for place, text in texts_in(values).items() if _redacted(place, text) != text}


def lacks_password(place: str, text: str) -> bool:
    """Whether `text` is a string from which a password was redacted."""
    return HIDDEN in text and _redacted(place, text.replace(HIDDEN, "x")) == text


def lacks_passwords(values: Any) -> bool:
    return any(lacks_password(*each) for each in texts_in(values).items())


def with_passwords(values: Any, sources: Iterable[Mapping[str, str]]) -> Any:
    """Undoes `redacted` for each string that one of `sources` has. Each source comes from `passwords_in`."""
    known = {(place, _redacted(place, text)): text for source in sources for place, text in source.items()}
    return mapped_text(values, lambda place, text: known.get((place, text), text))


def bare_passwords(values: Any) -> dict[str, str]:
    """The passwords without the text around them, by dotted key and position in the string."""
    found: dict[str, str] = {}
    for place, text in passwords_in(values).items():
        matches = [*_IN_A_URL.finditer(text), *_BY_NAME.finditer(text)]
        parts = (
            [text] if is_password_key(place) else [each[each.lastgroup] for each in matches if each.lastgroup]
        )
        found |= {f"{place} {number}": part for number, part in enumerate(parts)}
    return found


def whole_words(secrets: Iterable[str]) -> re.Pattern[str]:
    """A pattern whose one group matches any of `secrets` where no letter or digit adjoins it."""
    long = sorted((each for each in secrets if len(each) >= SHORTEST_SECRET), key=len, reverse=True)
    return re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, long)) or '(?!)'})(?![^\W_])")


def note_secret(secret: str, stand_in: str = HIDDEN) -> None:
    _in_use[secret] = stand_in


def scrubbed(message: str) -> str:
    """Removes secrets from an error message or a traceback, where a user's code may have put them."""
    return without_password(whole_words(_in_use).sub(lambda match: _in_use[match[0]], message))
