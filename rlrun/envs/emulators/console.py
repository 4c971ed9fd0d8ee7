"""Retro, Doom and Mario, with a process for each emulator."""

import contextlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import gymnasium
import numpy as np
import psutil
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from rlrun.arguments import built, prepared
from rlrun.child import Child, end
from rlrun.compiler.jit import Array
from rlrun.config.types import Int
from rlrun.envs.base import Envs, Step
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.spec import EnvSpec, Purpose
from rlrun.errors import UserError


@dataclass(frozen=True, kw_only=True)
class ConsoleSpec(EnvSpec):
    console: Literal["retro", "doom", "mario"]
    id: str
    # Not every console's file has these two.
    state: str | None = None
    buttons: Annotated[tuple[tuple[str, ...], ...], Field(min_length=1)] | None = None
    size: Annotated[Int, Field(ge=8, le=512)]
    grey: bool
    noop_max: Annotated[Int, Field(ge=0, le=1000)]
    options: dict[str, Any]

    def filled_in(self) -> Self:
        if self.state and self.console != "retro":
            raise UserError(
                f"env.state={self.state} is only for env=retro. Remove it, and choose the level with env.id."
            )
        if self.buttons and self.console == "doom":
            raise UserError("env.buttons is not for env=doom, where each scenario has its own. Remove it.")
        return replace(self, frame_stack=self.frame_stack or 4)

    @property
    def eval_width(self) -> int:
        return 2

    @property
    def most_envs(self) -> int:
        return 256  # each is a process

    def make(self, count: int, purpose: Purpose) -> Envs:
        with contextlib.ExitStack() as on_failure:
            # They start side by side.
            remotes = [on_failure.enter_context(Remote(self)) for _ in range(count)]
            for remote in remotes:
                remote.wait_until_open()
            on_failure.pop_all()
        return RemoteEnvs(remotes, self)


class Remote(gymnasium.Env[Any, Any]):
    """An emulator in a process of its own."""

    render_mode = "rgb_array"

    def __init__(self, spec: ConsoleSpec) -> None:
        self.observation_space = Box(0, 255, (spec.size, spec.size, 3)[: 3 - spec.grey], np.uint8)
        self.metadata = {"render_fps": (35 if spec.console == "doom" else 60) / spec.frame_skip}
        game = spec.id, spec.state, spec.buttons, built(prepared(spec.options, "env.options"))
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.worker = Child("rlrun.envs.emulators.worker", "an emulator", quiet=True, cwd=self.folder.name)
        self.helpers: list[psutil.Process] = []
        self.worker.ask("open", spec.console, spec.size, spec.grey, spec.frame_skip, spec.noop_max, *game)

    def wait_until_open(self) -> None:
        self.action_space = Discrete(self.worker.answer())
        # Doom has a process of its own, which would outlive a worker that dies.
        self.helpers = psutil.Process(self.worker.process.pid).children(recursive=True)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self.worker.call("reset", int(self.np_random.integers(2**31)))

    def step(self, action: Any) -> Any:
        if not self.worker.waiting:
            self.worker.ask("step", action)
        return self.worker.answer()

    def render(self) -> Any:
        return self.worker.call("render")

    def close(self) -> None:
        end(self.worker)
        for process in self.helpers:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.folder.cleanup()


class RemoteEnvs(SyncEnvs):
    def __init__(self, remotes: Sequence[Remote], spec: ConsoleSpec) -> None:
        super().__init__(remotes, replace(spec, frame_skip=1))  # the emulators skip frames themselves
        self.remotes = remotes

    def send(self, actions: Array, active: Array) -> None:
        for i in active.nonzero()[0].tolist():
            if not self.remotes[i].worker.waiting:
                self.remotes[i].worker.ask("step", int(actions[i]))

    def step(self, actions: Array, active: Array) -> Step:
        self.send(actions, active)  # all are asked before any is waited for
        return super().step(actions, active)

    def close(self) -> None:
        end(*(remote.worker for remote in self.remotes))
        super().close()
