"""Keeps passwords, and text from environment variables, out of what is stored for others or printed."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

HIDDEN = "***"
SHORTEST_SECRET = 4  # characters. Shorter text would be found all over an error's message.

_NAME = (
    r"(?:[\w-]*[_-])?(?:password|passwd|passphrase|api_?key|secret_key"
    r"|(?:access|api|auth)_token|(?:api|client)_secret)|token"
)
_REFERENCE = r"\$\{[^}]*\}"
# In a URL, as USER:PASSWORD@, as TOKEN@, or in the query. A port followed by a path is no password.
_IN_A_URL = re.compile(
    rf"://(?:{_REFERENCE}|[^/:@\s])*+:(?P<password>[^/\s]+|(?!\d*/)(?:(?!://)[^\s@])+)@"
    r"|(?:(?<=http)|(?<=https))://(?P<token>[^/:@\s?#,'\"]+)@"
    rf"|[?&;](?:{_NAME}|pwd|secret|sig|signature|key)\\?=(?P<query>{_REFERENCE}|[^\s&;#'\",\]}}]+)",
    re.IGNORECASE,
)
# As an override or a dict has it. A number or a switch is no password, and nor is our advice's VALUE.
_BY_NAME = re.compile(
    rf"(?<![\w-])(?:{_NAME})['\"]?(?:=|: ?)(?!(?:null|none|true|false|value|[\d.]+)(?:[\s,.}}\]']|$))"
    rf"(?:'(?P<single>(?:\\.|[^'\\])+)'|\"(?P<double>(?:\\.|[^\"\\])+)\""
    rf"|(?P<bare>{_REFERENCE}|(?:\\.|[^\s,&;}}\]'\"])+))",
    re.IGNORECASE,
)

_in_use: dict[str, str] = {}  # each secret that this process has handed to a user's code, with its stand-in


def _hidden(match: re.Match[str]) -> str:
    assert match.lastgroup
    start, end = match.span(match.lastgroup)
    if match[match.lastgroup].startswith("${"):  # a reference to a variable gives nothing away
        return match[0]
    return match.string[match.start() : start] + HIDDEN + match.string[end : match.end()]


def without_password(text: str) -> str:
    return _BY_NAME.sub(_hidden, _IN_A_URL.sub(_hidden, text) if "://" in text else text)


def is_password_key(key: str) -> bool:
    return bool(re.fullmatch(_NAME, key.rpartition(".")[2], re.IGNORECASE))


def mapped_text(value: Any, change: Callable[[str, str], Any], place: str = "") -> Any:
    """A copy of plain values, with `change(place, text)` for each text. A place is as `callbacks.0.url`."""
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
    """Each text among plain values, by its place."""
    found: dict[str, str] = {}
    mapped_text(value, found.setdefault, place)
    return found


def _redacted(place: str, text: str) -> str:
    return HIDDEN if text and is_password_key(place) and "${" not in text else without_password(text)


def redacted(value: Any, place: str = "") -> Any:
    """A copy of plain values, such as a config or a result, without the passwords."""
    return mapped_text(value, _redacted, place)


def passwords_in(values: Any) -> dict[str, str]:
    """Each text that holds a password, by its place."""
    return {place: text for place, text in texts_in(values).items() if _redacted(place, text) != text}


def lacks_password(place: str, text: str) -> bool:
    """Whether this is what redacting has left of a text."""
    return HIDDEN in text and _redacted(place, text.replace(HIDDEN, "x")) == text


def lacks_passwords(values: Any) -> bool:
    return any(lacks_password(*each) for each in texts_in(values).items())


def with_passwords(values: Any, sources: Iterable[Mapping[str, str]]) -> Any:
    """Undoes `redacted`, as far as one of `sources`, each from `passwords_in`, has the text."""
    known = {(place, _redacted(place, text)): text for source in sources for place, text in source.items()}
    return mapped_text(values, lambda place, text: known.get((place, text), text))


def note_secret(secret: str, stand_in: str) -> None:
    if len(secret) >= SHORTEST_SECRET and secret != stand_in:
        _in_use.pop(secret, None)  # so that the latest is last
        _in_use[secret] = stand_in


def note_passwords(values: Any) -> None:
    for place, text in passwords_in(values).items():
        parts = [match[str(match.lastgroup)] for match in _IN_A_URL.finditer(text)]
        for password in [text] if is_password_key(place) else parts:
            note_secret(password, HIDDEN)


def without_secrets_in_use(text: str) -> str:
    for secret in sorted(_in_use, key=len, reverse=True):
        text = text.replace(secret, _in_use[secret])
    return text


def with_variables_in_use(text: str) -> str:
    """Undoes `without_secrets_in_use` for variables, with their latest values."""
    for secret, stand_in in reversed(_in_use.items()):
        text = text if stand_in == HIDDEN else text.replace(stand_in, secret)
    return text


def scrubbed(message: str) -> str:
    """For an error's message or traceback, in which a user's code may have put anything that it was given."""
    return without_password(without_secrets_in_use(message))
