"""Handles `${oc.env:NAME}` in a config.

Text that goes to a user's code may be a secret, so it is stored as the reference, and looked up each time
that it is used. Any other setting is stored as the variable's value.
"""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.resolvers import oc

from rlrun.errors import UserError
from rlrun.redaction import bare_passwords, lacks_password, mapped_text, note_secret, redacted, texts_in

ARGUMENTS = r"callbacks\.\d+\.(?!_target_$).+|env\.wrappers\.(\d+\.)?(?!(_target_|\d+)$).+|tracking\.uri"
OPTIONS = r"((train\.levels|eval\.held_out)\.\d+\.)?(env\.)?options\..+"
# Words that mark a setting or its variable as a credential.
CREDENTIAL = r"\w*(token|secret|password|passwd)|(api)?key|pass(phrase)?|pwd?|login|auth|credentials?"
LONG_WORD = 12  # a word with this many letters may be a secret


def is_reference(text: str) -> bool:
    return "${" in text and "oc.env" in text


@contextlib.contextmanager
def _resolving(name: str, resolver: Callable[..., Any]) -> Iterator[None]:
    """Replaces one of OmegaConf's resolvers in the block, which catches every way of spelling its name."""
    OmegaConf.register_new_resolver(f"oc.{name}", resolver, replace=True)
    try:
        yield
    finally:
        OmegaConf.register_new_resolver(f"oc.{name}", getattr(oc, name), replace=True)


def watching_variables(on_read: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
    def env(name: str, *default: Any) -> str | None:
        on_read(name)
        return oc.env(name, *default)

    return _resolving("env", env)


def with_references_kept(config: DictConfig, resolved: dict[str, Any]) -> dict[str, Any]:
    """Puts references back into `resolved`, the values of `config`, wherever they may be secrets."""
    with _resolving("env", _env_reference), _resolving("decode", _decode_reference):
        return _merged(resolved, config, "", resolved)


def _env_reference(name: str, *default: Any) -> str:
    quoted = ["null" if each is None else repr(str(each)) for each in default]
    return f"${{oc.env:{','.join([name, *quoted])}}}"


def _decode_reference(text: Any, *, _parent_: Any, _node_: Any) -> Any:
    if isinstance(text, str) and is_reference(text):
        return f"${{oc.decode:{text}}}"
    return oc.decode(text, _parent_, _node_)


def _merged(resolved: Any, node: Any, place: str, whole: dict[str, Any]) -> Any:
    if isinstance(node, str) and texts_in(resolved) and _may_be_secret(place, resolved, whole):
        if node != resolved and is_reference(node):
            return node
        return resolved.replace("${", r"\${") if node == resolved and is_reference(node) else resolved
    if not (OmegaConf.is_config(node) and isinstance(resolved, dict | list)):
        return resolved
    merged = resolved.copy()
    for key in resolved if isinstance(resolved, dict) else range(len(resolved)):
        with contextlib.suppress(OmegaConfBaseException):  # another resolver needs the variable's value
            merged[key] = _merged(resolved[key], node[key], f"{place}.{key}".lstrip("."), whole)
    return merged


def _may_be_secret(place: str, value: Any, values: dict[str, Any]) -> bool:
    """Whether the value at `place` goes to code that is not rlrun's, or is MLflow's address."""
    group, _, key = place.partition(".")
    if re.fullmatch(OPTIONS, place + ".any" * isinstance(value, dict)):
        return _is_outside(values.get("env"))
    if group in ("agent", "network", "explore"):
        return key not in ("name", "_target_") and _is_outside(values[group])
    return bool(re.fullmatch(ARGUMENTS, place))


def _is_outside(section: Any) -> bool:
    if not isinstance(section, dict):
        return False
    classes = [str(section[key]) for key in ("_target_", "game") if key in section]
    return "id" in section or not all(name.startswith("rlrun.") for name in classes)


def looked_up(values: Any, place: str) -> Any:
    """Stored values with their variables looked up, ready for use. `place` is their key in the config."""
    for name, secret in secrets_in(values, place).items():
        if not is_reference(name):
            note_secret(secret)
        elif _is_credential(name) or not (secret.isalpha() and len(secret) < LONG_WORD):
            note_secret(secret, name)  # a plain word, such as "train", would be found in our own messages
    return mapped_text(values, _looked_up, place)


def secrets_in(values: Any, place: str) -> dict[str, str]:
    """The secrets in these stored values: each variable's text, by its reference, and each password."""
    names: list[str] = []
    passwords = bare_passwords(
        mapped_text(values, functools.partial(_looked_up, on_read=names.append), place)
    )
    variables = {_env_reference(name): os.environ.get(name, "") for name in names}
    # A folder such as HOME is part of the paths that we print.
    return passwords | {name: text for name, text in variables.items() if not os.path.exists(text)}  # noqa: PTH110


def _looked_up(place: str, text: str, on_read: Callable[[str], None] = lambda name: None) -> Any:
    if not is_reference(text):
        return text
    try:
        with watching_variables(on_read):
            resolved: Any = OmegaConf.to_container(OmegaConf.create([text]), resolve=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0].rpartition("interpolation: ")[2].strip('"')
        raise UserError(f"{place}={text} cannot be looked up: {reason}.") from None
    return resolved[0]


def _is_credential(names: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", names)
    return any(re.fullmatch(CREDENTIAL, word, re.IGNORECASE) for word in words)


def hidden_marks(values: dict[str, Any]) -> dict[str, str]:
    """A short hash for each value that results hide, so that different values can be told apart.

    A hash has only 16 bits. A credential gets none, since renewing it changes no result. But an option that
    is called just `token` or `secret` gets one, since it may be part of a game.
    """
    hidden: dict[str, list[Any]] = {}
    for place, text in texts_in(
        {key: values[key] for key in values if key not in ("name", "tracking")}
    ).items():
        name = place.rpartition(".")[2]
        if not _is_credential(f"{name} {text}") if is_reference(text) else name in ("token", "secret"):
            hidden.setdefault(redacted(text, place), []).append(_looked_up(place, text))
    return {shown: hashlib.sha256(ascii(texts).encode()).hexdigest()[:4] for shown, texts in hidden.items()}


def as_stored(checked: Any, given: Any) -> Any:
    """Puts the variable references of `given` back into `checked`, the same values after checking."""
    if isinstance(given, str) and is_reference(given):
        return given if texts_in(checked) else checked  # only text can be secret
    if isinstance(checked, Mapping) and isinstance(given, Mapping):
        return {key: as_stored(item, given.get(key)) for key, item in checked.items()}
    if isinstance(checked, list | tuple) and given is not None:
        items = given if isinstance(given, list | tuple) else [given]  # one wrapper needs no list
        return list(map(as_stored, checked, items)) if len(items) == len(checked) else checked
    return checked


def require_passwords(values: Any, place: str) -> None:
    for key, text in texts_in(values, place).items():
        if lacks_password(key, text):
            setting = re.sub(r"\.\d+(\..*)?$", "", key)  # a list is typed whole
            raise UserError(
                f"{key}={text} lacks its password, which only the run's own folder keeps. "
                f"Give it again, as {setting}=VALUE."
            )
