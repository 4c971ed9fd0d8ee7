"""The players of `rlrun play`, a policy or a person, and the loop that shows their episodes."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pygame

from rlrun.agents.actor import Actor
from rlrun.agents.base import Policy
from rlrun.cli.keyboard import Keyboard
from rlrun.cli.window import Closed, Window, open_display
from rlrun.compiler.jit import Array
from rlrun.compiler.streams import derive_seeds
from rlrun.config.library import Library
from rlrun.config.overrides import parse_overrides
from rlrun.config.parsing import parse
from rlrun.envs.base import Envs
from rlrun.envs.spec import EnvSpec
from rlrun.envs.statistics import Episode, EpisodeStatistics
from rlrun.errors import UserError
from rlrun.runs.schema import RunSettings
from rlrun.training.building.check import Config, env_spec
from rlrun.training.building.sections import env_label
from rlrun.training.evaluation import FINAL, capped_envs, episode_seeds
from rlrun.training.global_random import GlobalRandom
from rlrun.training.trajectories import Recorder

RUN_KEYS = {field.name for field in dataclasses.fields(RunSettings)}
READY_SECONDS, ENDED_SECONDS = 2.0, 1.0  # how long an episode's first and last images stay, at --speed 1


class Viewing(NamedTuple):
    episodes: int | None
    seconds: float | None
    speed: float
    scale: int | None


class Player:
    title: str
    seed: int
    spec: EnvSpec

    def make_envs(self) -> Envs:
        raise NotImplementedError

    def hint(self) -> str:
        return ""

    def begin(self, episode: int) -> int:
        """Prepares for an episode, and returns its seed."""
        raise NotImplementedError

    def is_ready(self, events: Sequence[pygame.event.Event]) -> bool:
        """Whether to start the episode without waiting any longer."""
        return True

    def pause(self, envs: Envs) -> float:
        """The number of seconds to wait before each `act`."""
        return 1 / envs.fps

    def act(self, obs: Array, events: Sequence[pygame.event.Event]) -> Array | None:
        """The next action, or None if the game should wait."""
        raise NotImplementedError

    def status(self, score: float, ended: Episode | None) -> str:
        ending = "" if ended is None else "   Time is up" if ended.truncated else "   Game over"
        return f"Score {score:,.6g}{ending}"

    def rest(self, events: Sequence[pygame.event.Event]) -> None:
        """Handles the keys that are pressed between episodes."""


class Trained(Player):
    """A trained policy, which plays the episodes of the run's final evaluation in order."""

    def __init__(self, policy: Policy, config: Config) -> None:
        self.policy, self.config, self.spec = policy, config, config.env
        self.title, self.seed = str(config.run.name), config.run.eval.seed

    def make_envs(self) -> Envs:
        return capped_envs(self.config, 1, "video")

    def begin(self, episode: int) -> int:
        env_seeds, action_seeds = episode_seeds(self.config, FINAL, episode + 1)
        self.actor = Actor(self.policy, action_seeds[-1:], self.config.run.eval.deterministic)
        return env_seeds[-1]

    def act(self, obs: Array, events: Sequence[pygame.event.Event]) -> Array:
        return self.actor.act(obs)


class NoKeys(UserError):
    pass


class Person(Player):
    """A person at the keyboard. No preset applies, since a preset may skip frames to suit an agent."""

    def __init__(self, words: Sequence[str], library: Library, is_recorded: bool = False) -> None:
        for override in parse_overrides(words):
            if override.key_or_group.partition(".")[0] not in ("env", "seed"):
                raise UserError(f"{override.input_line}: playing by keyboard takes only env, env.* and seed.")
        values = library.values(words)
        settings = parse(RunSettings, {key: values[key] for key in values.keys() & RUN_KEYS})
        self.title, self.seed, self.spec = env_label(settings.env), settings.seed, env_spec(settings.env)
        if not (names := getattr(self.spec, "action_names", None)):
            raise NoKeys(
                f"env={settings.env['name']} has no keys to play it with. Choose a game, such as env=snake, "
                "or watch a policy with `rlrun play RUN`."
            )
        self.keyboard = Keyboard(names, settings.env.get("game", ""))
        # A step without a key would be recorded as an action that the game does not have.
        self.waits_for_keys = is_recorded and "noop" not in names

    def make_envs(self) -> Envs:
        # In a game without a no-op action, frames spent waiting for a key would use up the step limit.
        unhurried = (
            {} if "noop" in self.keyboard.names or self.waits_for_keys else {"max_episode_steps": None}
        )
        return dataclasses.replace(self.spec, **unhurried).build(1, "video")  # type: ignore[arg-type]

    def hint(self) -> str:
        return self.keyboard.hint()

    def begin(self, episode: int) -> int:
        return derive_seeds(self.seed, "play", episode + 1)[-1]

    def is_ready(self, events: Sequence[pygame.event.Event]) -> bool:
        self.keyboard.take(events)
        return bool(self.keyboard.taps)

    def act(self, obs: Array, events: Sequence[pygame.event.Event]) -> Array | None:
        self.keyboard.take(events)
        key = self.keyboard.action()
        return None if self.waits_for_keys and key == self.keyboard.noop else self.spec.from_key(key, obs)

    def rest(self, events: Sequence[pygame.event.Event]) -> None:
        self.keyboard.take(events)
        self.keyboard.taps.clear()


def play(player: Player, viewing: Viewing, recorder: Recorder | None = None) -> dict[str, Any]:
    """Plays until the user quits, `--episodes` or `--seconds` is reached, or the recorder is full.

    An unfinished episode is recorded, but is not counted.
    """
    episodes: list[Episode] = []
    open_display()  # before the environment, so that a missing display is reported at once
    try:
        with (
            GlobalRandom().fork_rng(player.seed, FINAL),
            contextlib.closing(player.make_envs()) as envs,
            contextlib.suppress(Closed),
        ):
            for episode in _episodes(player, envs, viewing, recorder):
                episodes.append(episode)
    finally:
        pygame.display.quit()
    returns = [episode.episode_return for episode in episodes]
    return {
        "episodes": len(episodes),
        "returns": returns,
        "lengths": [episode.length for episode in episodes],
        "return_mean": float(np.mean(returns)) if returns else None,
    }


def _episodes(player: Player, envs: Envs, viewing: Viewing, recorder: Recorder | None) -> Iterator[Episode]:
    window, best = None, -np.inf
    for index in range(viewing.episodes) if viewing.episodes else itertools.count():
        obs = envs.reset([player.begin(index)])
        if (frame := envs.render(0)) is None:
            raise UserError(
                "play needs an environment that can be drawn, and this one has no rgb_array mode."
            )
        window = window or Window(
            f"rlrun: {player.title}", player.hint(), frame, viewing.scale, viewing.seconds
        )
        heading = f"Episode {index + 1}" + (f"   Best {best:,.6g}" if index else "")
        _show_replies(window, envs, heading, viewing)
        window.show(frame, f"{heading}   Get ready")
        for _ in range(round(20 * READY_SECONDS)):
            if player.is_ready(window.wait(0.05 / viewing.speed)):
                break

        statistics, ended = EpisodeStatistics(1), list[Episode]()
        if recorder:
            recorder.begin(np.ones(1, np.bool_))
        while not ended:
            actions = player.act(obs, window.wait(player.pause(envs) / viewing.speed))
            if actions is not None:
                step = envs.step(actions, np.ones(1, np.bool_))
                if recorder:
                    recorder.add(obs, actions, step)
                    if recorder.missed:  # nobody should play on in the belief that it is kept
                        raise Closed
                obs, ended = step.obs, statistics.add(step, envs)[1]
                _show_replies(window, envs, heading, viewing)
                frame = envs.render(0)
            assert frame is not None
            score = ended[0].episode_return if ended else statistics.returns[0]
            window.show(frame, f"{heading}   {player.status(score, ended[0] if ended else None)}")
        best = max(best, ended[0].episode_return)
        yield ended[0]
        player.rest(window.wait(ENDED_SECONDS / viewing.speed))


def _show_replies(window: Window, envs: Envs, heading: str, viewing: Viewing) -> None:
    """Shows the board before each of the opponents' moves, in a turn-based game."""
    for frame in envs.frames_between():
        window.show(frame, heading)
        window.wait(1 / (envs.fps * viewing.speed))
