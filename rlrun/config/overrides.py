"""What a user asks for, one key at a time: typed in Hydra's grammar, or given as values."""

import contextlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from rlrun.config.bounds import NO_BREAK, NO_BREAK_ADVICE, check_override, shortened
from rlrun.config.layers import DELETED, TYPED, Origin
from rlrun.errors import UserError

GROUPS = ("env", "agent", "network", "schedule", "explore", "preset", "sweep")
SWEEP_KEYS = r"sweep(\.|$)|hydra[./]launcher"
SWEEP_FUNCTION = r"(choice|range|interval|tag|glob|int|float|sort|shuffle)\("
# These values are text whatever they look like, so they may hold spaces, commas or "=".
TEXT_KEYS = r"output_dir|name|tracking\.(uri|experiment|note|tags\..+)"
NAME_KEYS = r"train\.init_from|env\.factory"  # text too, but commas part a sweep's several names

_PARSER = OverridesParser.create()


@dataclass(frozen=True)
class Override:
    word: str  # as it is typed, for printed commands and a sweep's plan
    key: str
    value: Any
    origin: Origin = TYPED
    varies: bool = False  # whether it gives a sweep's several values

    def refuse_several(self) -> None:
        if self.varies:
            raise UserError(
                f"{self.word} has several values. To try each, use `rlrun train -m`; "
                f"for a list, write '{self.key}=[...]'."
            )


Asked = Sequence[str | Override]


def key_of(word: str) -> str:
    """The key that an override sets. `agent.name` counts as `agent`, and likewise for every group."""
    key = word.partition("=")[0].lstrip("+~")
    return key.removesuffix(".name") if key.removesuffix(".name") in GROUPS else key


def read(asked: Iterable[str | Override], origin: Origin = TYPED) -> list[Override]:
    return [each if isinstance(each, Override) else _read_word(each, origin) for each in asked]


def _read_word(word: str, origin: Origin) -> Override:
    (parsed,) = parse_overrides([word])
    value = DELETED if parsed.is_delete() else parsed.value()
    return Override(word, key_of(word), value, origin, parsed.is_sweep_override())


def as_changes(asked: Asked) -> dict[str, Any]:
    """Overrides of a stored config, by dotted key."""
    overrides = read(asked)
    for override in overrides:
        override.refuse_several()
    return {each.key: None if each.value is DELETED else each.value for each in overrides}


def refuse_hydras_keys(overrides: Iterable[Override]) -> None:
    """Refuses the keys of sweeps and of Hydra itself, which a single run does not use."""
    for each in overrides:
        if re.match(SWEEP_KEYS, each.key):
            raise UserError(f"{each.word} is a setting of sweeps. Add -m.")
        if re.match(r"hydra($|[./](?!searchpath))", each.key):
            advice = "a run does not use Hydra's own settings. Its files go under output_dir=PATH."
            raise UserError(each.origin.blame(f"{each.word}: {advice}"))


def parse_overrides(words: Sequence[str], config_loader: Any = None) -> list[types.Override]:
    parser = OverridesParser.create(config_loader) if config_loader else _PARSER
    return [_parse(word, parser) for word in words]


def _parse(word: str, parser: OverridesParser) -> types.Override:
    for spelling in _spellings(word):
        check_override(spelling)
        with contextlib.suppress(HydraException):
            if (parsed := parser.parse_overrides([spelling])[0]).key_or_group:
                return parsed
    advice = (
        "Write KEY=VALUE with no spaces, as in agent.lr=1e-3. "
        "Quote a value that holds other signs, as in \"KEY='a value'\"."
    )
    raise UserError(
        f"Cannot read '{shortened(word, 200)}'. {NO_BREAK_ADVICE if NO_BREAK in word else advice}"
    )


def _spellings(word: str) -> list[str]:
    """The ways in which Hydra is to try reading a word. A name or a path needs no quotes from the user."""
    key, _, value = word.partition("=")

    def quoted(*texts: str) -> str:
        return (
            f"{key}={','.join(types.QuotedString(text, types.Quote.single).with_quotes() for text in texts)}"
        )

    if value in ("", "null") or value[0] in "'\"":
        return [word]
    if re.fullmatch(TEXT_KEYS, key_of(word)):
        return [quoted(value)]
    if re.match(rf"[\[{{]|{SWEEP_FUNCTION}", value):
        return [word]
    is_path = os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
    if re.fullmatch(NAME_KEYS, key_of(word)):
        return [quoted(value) if is_path or "${" in value else quoted(*value.split(","))]
    if not key_of(word).startswith("env.options."):
        return [word]
    if is_path and re.search(r"[,\\]", value):
        return [quoted(value)]
    return [word] if NO_BREAK in value else [word, quoted(*value.split(","))]
