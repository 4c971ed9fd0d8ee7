"""Lets Hydra read a user's folder of YAML files."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.bounds import DEEPEST, NO_BREAK, NO_BREAK_ADVICE, TOO_DEEP, check_yaml
from rlrun.config.hydra_internals import FileConfigSource
from rlrun.config.layers import changed, dots_nest_in
from rlrun.errors import UserError

_PACKAGE = Path(__file__).parents[1]
# In a wheel conf/ is inside the package, and in a checkout beside it.
BUILT_IN = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
PARAMS = "hydra.sweeper.params."  # where an experiment says what its sweep varies
REPLACED = "__built_in"  # a suffix that lets a user's file inherit from the built-in file that it replaces


class UserFiles(FileConfigSource):
    """A config source that also accepts .yml, a byte-order mark, dotted keys, and `# @package` anywhere.

    A result's header has the file's `path`, and the `lines` of its dotted keys.
    """

    @staticmethod
    def scheme() -> str:
        return "user"

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path) is not None

    def list(self, config_path: str, results_filter: Any) -> list[str]:
        names = super().list(config_path, results_filter)
        return sorted({name.removesuffix(".yml") for name in names})

    def load_config(self, config_path: str) -> ConfigResult:
        name, path = config_path.removesuffix(".yaml"), self._file(config_path)
        assert path
        with reading_yaml(path) as text:
            lines = _lines_of(yaml.compose(text), path)
            try:
                values = (
                    OmegaConf.to_container(OmegaConf.create(text)) if lines else yaml.safe_load(text) or {}
                )
            except OmegaConfBaseException as error:
                reason = str(error).splitlines()[0]
                raise UserError(f"{path}, line {lines.get(str(error.full_key), 1)}: {reason}.") from None
        if not isinstance(values, dict):
            raise UserError(
                f"{path}, line 1: a config file holds lines of `key: value`, with a space after the colon."
            )
        if isinstance(defaults := values.get("defaults"), list) and not name.endswith(REPLACED):
            values["defaults"] = [f"{each}{REPLACED}" if each == path.stem else each for each in defaults]
        if name.startswith("experiment/"):
            if not values:
                raise UserError(f"{path} is empty. An experiment holds lines such as `agent: ppo`.")
            _choices_to_defaults(values, lambda key: f"{path}, line {lines[key]}")
        package = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
        header: Any = {"package": package[1] if package else None, "path": path, "lines": lines}
        group = re.match(r"(env|agent|network|explore)/", name) if not package else None
        nested = _nested(values, f"{group[1]}." if group else "")
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(nested), header)

    def _file(self, config_path: str) -> Path | None:
        name = config_path.removesuffix(".yaml").removesuffix(".yml")
        folder = BUILT_IN if name.endswith(REPLACED) else Path(self.path)
        paths = (folder / f"{name.removesuffix(REPLACED)}{ending}" for ending in (".yaml", ".yml"))
        return next((path for path in paths if path.is_file()), None)


@contextlib.contextmanager
def reading_yaml(path: Path) -> Iterator[str]:
    """Yields the text of a user's YAML file, and turns errors in reading or parsing it into messages."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        _refuse_no_break_spaces(text, path)
        check_yaml(text, path)
        yield text
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UserError(f"{path}, line {line}, is not UTF-8 text. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        # An error that is found in a key or a quote is reported where the scanner gave up, further down.
        mark = error.context_mark if "scanning a" in str(error.context) else error.problem_mark
        line, problem = mark.line + 1 if mark else 1, str(error.problem).removeprefix("but ")
        raise UserError(f"{path}, line {line}, is not YAML: {problem}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not YAML: {str(error).splitlines()[0]}.") from None


def _refuse_no_break_spaces(text: str, path: Path) -> None:
    """Raises for a no-break space outside a comment or a string, since YAML would read it as a letter."""
    plain = text.replace(NO_BREAK, " ")
    if plain == text:
        return
    with contextlib.suppress(yaml.YAMLError):  # reading the file reports this later
        scalars = [token for token in yaml.scan(plain) if isinstance(token, yaml.ScalarToken)]
        for space in re.finditer(NO_BREAK, text):
            before, at = text[: space.start()], space.start()
            is_text = any(token.start_mark.index < at < token.end_mark.index for token in scalars)
            if not is_text and "#" not in before.rpartition("\n")[2]:
                line = before.count("\n") + 1
                raise UserError(f"{path}, line {line}, cannot be read. {NO_BREAK_ADVICE}")


def _lines_of(root: Any, path: Path) -> dict[str, int]:
    """Each dotted key's line number. Raises for text that YAML would read in an unintended way."""
    lines: dict[str, int] = {}
    for key, line, node in entries(root):
        if key.count(".") >= DEEPEST:
            raise UserError(f"{path}, line {line}, {TOO_DEEP}")
        if key in lines and not isinstance(node, yaml.MappingNode):
            raise UserError(f"{path}, line {line}: duplicate key {key}, which line {lines[key]} has set.")
        if node.tag.endswith((":int", ":float")) and re.fullmatch(r"[-+]?0\d+|.*:.*", node.value):
            raise UserError(
                f"{path}, line {line}: YAML reads {node.value} in base 8 or 60. "
                "Write it as a plain decimal number, or quote it."
            )
        if key == "defaults" and (fault := _fault_of_defaults(node)):
            raise UserError(f"{path}, line {line}: defaults {fault}.")
        if f"{key}." == PARAMS and not isinstance(node, yaml.MappingNode) and node.value:
            raise UserError(f"{path}, line {line}: {key} holds lines such as `agent.lr: [0.1, 0.01]`.")
        lines[key] = line
    return lines


def _fault_of_defaults(node: Any) -> str | None:
    if node.value and not isinstance(node, yaml.SequenceNode) and not node.tag.endswith(":null"):
        return "should be a list, as in `defaults: [dqn, _self_]`"
    if any(isinstance(item, yaml.MappingNode) and len(item.value) != 1 for item in node.value):
        return "should have one group in each item"
    return "has an empty item" if any(getattr(item, "value", None) == "" for item in node.value) else None


def entries(node: Any, prefix: str = "") -> Iterator[tuple[str, int, Any]]:
    """Each dotted key of a YAML document, with its line and its value's node."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        yield f"{prefix}{key.value}", key.start_mark.line + 1, value
        yield from entries(value, f"{prefix}{key.value}.")


def _choices_to_defaults(values: dict[Any, Any], place_of: Callable[[str], str]) -> None:
    """Expands an experiment's `agent: ppo` to Hydra's `defaults: [{override /agent: ppo}]`, in place."""
    for group in "env", "agent", "network", "schedule", "explore", "sweep":
        if isinstance(values.get(group), str | list):
            choice = values.pop(group)
            if isinstance(choice, list) or "," in choice:
                raise UserError(f"{place_of(group)}: {several_values(group, choice)}")
            values["defaults"] = [*(values.get("defaults") or []), {f"override /{group}": choice}]


def several_values(key: str, value: Any) -> str:
    return f"{key}: {value} has several values. To try each, put it under hydra.sweeper.params."


def _nested(values: dict[Any, Any], prefix: str = "") -> dict[Any, Any]:
    """Nests dotted keys, so that `a.b: 1` in a file means what a.b=1 does on the command line."""
    # A sweep's params are overrides, so `agent` and `agent.lr` can both be there.
    if prefix == PARAMS or not dots_nest_in(prefix):
        return values
    values = {
        key: _nested(value, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in values.items()
    }
    dotted = {key: value for key, value in values.items() if isinstance(key, str) and "." in key}
    return changed({key: value for key, value in values.items() if key not in dotted}, dotted)
