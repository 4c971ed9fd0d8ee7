"""Standard benchmark suites. Each is `env=gym`, but also knows its tasks by their short names."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import gymnasium

from rlrun.envs.gym import making
from rlrun.envs.gym.spec import GymSpec
from rlrun.errors import UserError, needing, suggest


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


@dataclass(frozen=True, kw_only=True)
class FamilySpec(GymSpec):
    package: ClassVar[str]  # which also names our extra
    prefix: ClassVar[str] = ""  # of its ids
    example: ClassVar[str]

    @classmethod
    def full_id(cls, typed: str) -> str:
        """Expands a task's short name to its Gymnasium id.

        Case and punctuation are ignored, and the prefix and the version are optional. The default version is
        the latest.
        """
        with needing(cls.package, cls.package):
            __import__(cls.package)
        making.registration(cls.example)
        if typed in gymnasium.registry or ":" in typed:
            return typed
        tasks = [task for task in gymnasium.registry.values() if cls.package in str(task.entry_point)]
        ids = {
            _letters(name.removeprefix(prefix)): task.id
            for task in sorted(tasks, key=lambda task: task.version or 0)
            for name in (task.id, task.id.removesuffix(f"-v{task.version}"))
            for prefix in ("", cls.prefix)
        }
        if _letters(typed) not in ids:
            names = {task.name.removeprefix(cls.prefix) for task in tasks}
            raise UserError(f"env.id={typed} is not a task of env={cls.package}. {suggest(typed, names)}")
        return ids[_letters(typed)]

    def filled_in(self) -> Self:
        return GymSpec.filled_in(replace(self, id=self.id and self.full_id(self.id)))


class MujocoSpec(FamilySpec):
    package, example = "mujoco", "Hopper-v5"


class MinAtarSpec(FamilySpec):
    package, prefix, example = "minatar", "MinAtar/", "MinAtar/Breakout-v1"


class MiniGridSpec(FamilySpec):
    package, prefix, example = "minigrid", "MiniGrid-", "MiniGrid-DoorKey-5x5-v0"


SUITES = {suite.package: suite for suite in (MujocoSpec, MinAtarSpec, MiniGridSpec)}  # by their `env` choice
