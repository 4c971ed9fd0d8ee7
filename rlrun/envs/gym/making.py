"""Makes one Gymnasium environment, from an id or a function, inside the user's wrappers."""

import contextlib
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec as Registration
from gymnasium.envs.registration import load_env_creator

from rlrun.arguments import TARGET, Call, built, call_of, imported, prepared
from rlrun.envs.copies import Maker
from rlrun.errors import UserError, needing, suggest
from rlrun.importing import import_for_id

Env = gymnasium.Env[Any, Any]
OLD_API = (
    "Gymnasium's reset(seed=None, options=None) returns (obs, info), and its step returns (obs, reward, "
    "terminated, truncated, info). Change the environment to match, or name a function in env.factory that "
    "wraps it in shimmy.GymV21CompatibilityV0"
)

# Ids that exist only after their package is imported. Each prefix has its module, and our extra to install.
FAMILIES = {
    "MiniGrid-": ("minigrid", "minigrid"),
    "BabyAI-": ("minigrid", "minigrid"),
    "MinAtar/": ("minatar.gym", "minatar"),
    "ALE/": ("ale_py", "atari"),
}
UNNAMED = "<given in Python>"  # stands for the module of a function that cannot be imported
_given: dict[str, Callable[..., Env]] = {}


def registration(env_id: str) -> Registration:
    import_for_id(env_id)
    name = env_id.rpartition(":")[2]
    for start, (module, extra) in FAMILIES.items():
        if name.startswith(start) and not any(known.startswith(start) for known in gymnasium.registry):
            with needing(module.partition(".")[0], extra):
                getattr(importlib.import_module(module), "register_envs", lambda: None)()
    if name not in gymnasium.registry:
        raise UserError(f"env.id={env_id} is not a Gymnasium id. {suggest(name, gymnasium.registry)}")
    return gymnasium.registry[name]


@contextlib.contextmanager
def given(function: Callable[..., Env]) -> Iterator[str]:
    """Registers `function` while the context is open, and yields the `env.factory` value that names it."""
    if not callable(function):
        raise UserError(
            f"env={function} should be a function that makes an environment, as in env=lambda: MyEnv()."
        )
    module, name = (
        getattr(function, "__module__", None),
        getattr(function, "__name__", "function").strip("<>"),
    )
    importable = module != "__main__" and getattr(inspect.getmodule(function), name, None) is function
    _given[path := f"{module if importable else UNNAMED}:{name}"] = function
    try:
        yield path
    finally:
        _given.pop(path, None)


def factory(path: str) -> Callable[..., Env]:
    if path in _given:
        return _given[path]
    if path.startswith(UNNAMED):
        raise UserError(
            f"This run's environment came from a function given in Python, `{path.partition(':')[2]}`, which "
            "was not stored. Give it again, as rlrun.evaluate(run, env=FUNCTION). For the command line, put "
            "the function in a module, and add env.factory=module:function."
        )
    return imported(path, f"env.factory={path}", "module:function")


def wrapper(entry: str | Mapping[str, Any], index: int = 0) -> Call:
    entry = {TARGET: entry} if isinstance(entry, str) else entry
    if not (isinstance(entry, Mapping) and isinstance(path := entry.get(TARGET), str)):
        raise UserError(f"env.wrappers: {entry} names no class. Write it as {{_target_: module.Class, ...}}.")
    kind = imported(path, f"env.wrappers: {path}", "module.Class")
    return call_of(entry, f"env.wrappers.{index}", kind, given=1)


def options_for(entry_point: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Prepares `env.options` for `entry_point`, which is a factory or what an id was registered with."""
    if options and isinstance(entry_point, str):
        with contextlib.suppress(gymnasium.error.Error, ImportError):  # making it will report this
            entry_point = load_env_creator(entry_point)
    return prepared(options, "env.options", entry_point)


@dataclass(frozen=True)
class GymMaker(Maker):
    source: Registration | Callable[..., Env]
    wrappers: tuple[Call, ...]
    limit: int | None  # in frames; set only if wrappers must see the time limit, or it falls within a step

    def make(self, options: Mapping[str, Any], drawn: bool = False) -> Env:
        env = self._bare(options)
        if drawn and env.render_mode != "rgb_array" and "rgb_array" in env.metadata.get("render_modes", ()):
            if (
                isinstance(self.source, Registration)
                or "render_mode" in inspect.signature(self.source).parameters
            ):
                env.close()
                del env  # some free their port only when they are dropped
                env = self._bare({**options, "render_mode": "rgb_array"})
            else:
                env.unwrapped.render_mode = "rgb_array"
        for wrap in self.wrappers:
            try:
                env = wrap(env)
            except (TypeError, AssertionError, ValueError, gymnasium.error.Error) as error:
                env.close()
                if isinstance(error, UserError):
                    raise
                name = getattr(wrap.func, "__name__", wrap.func)
                raise UserError(f"env.wrappers: {name} cannot wrap {self.setting}: {error}") from None
        return self._checked(env, "env.wrappers")

    def _bare(self, options: Mapping[str, Any]) -> Env:
        with self.explained(options):
            if not isinstance(self.source, Registration):
                return self._checked(self.source(**built(options)), self.setting)
            # Gymnasium's checker would only warn about things that we accept, or that we report ourselves.
            return gymnasium.make(self.source, self.limit or -1, disable_env_checker=True, **built(options))

    @contextlib.contextmanager
    def explained(self, options: Mapping[str, Any]) -> Iterator[None]:
        try:
            yield
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise self.cannot_be_made(options, str(error).split(" was raised")[0]) from None

    @staticmethod
    def _checked(env: Any, setting: str) -> Env:
        if not isinstance(env, gymnasium.Env):
            old = f" {OLD_API}." * (hasattr(env, "step") and not hasattr(env, "num_envs"))
            raise UserError(f"{setting} gave a {type(env).__name__}, and not one gymnasium.Env.{old}")
        return env
