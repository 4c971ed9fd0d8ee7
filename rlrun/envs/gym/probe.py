"""Probes an environment before a run: whether it is reproducible, and whether its copies are independent.

One copy plays an episode's start twice, and then once more beside a second copy. If the two disturb each
other, they are tried in separate processes.
"""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Space
from gymnasium.utils.env_checker import data_equivalence

from rlrun.envs.copies import GLOBAL_GENERATORS, Copy, Maker, WatchedCopy
from rlrun.envs.gym.goals import GoalFacts
from rlrun.envs.gym.trial import Facts, Trial
from rlrun.envs.gym.workers import Remote, in_a_worker
from rlrun.errors import RunError, UserError

FIRST_STEPS, LATER_STEPS = 8, 6  # in the seeded episode, and in those that follow it
MOST_STEPS, SECONDS = 300, 0.1  # a quick environment's seeded episode goes on for as long as both allow
ROUNDS = 3  # copies must disturb each other in every round, since rare noise can look like that once
LONGEST_EPISODE = 1_000_000

MakeTrial = Callable[[Copy, str], Trial]  # from a copy, and the setting that names it
Play = list[tuple[int, Any]]  # what was seen at each reset and step, with the number of its episode


class Script(NamedTuple):
    """The number of steps in a trial play: in its seeded episode, and in the episodes after that."""

    seeded: int
    later: int = LATER_STEPS


@dataclass
class Findings:
    facts: Facts
    generators: set[str] = field(default_factory=set)  # the global random generators that it draws from
    follows_seed: bool = True  # whether an episode is chosen by its seed, and by nothing else
    rewinds: bool = False  # whether any seed takes it back to the start of its data
    repeats: bool = True  # whether it plays alike twice from one seed, in the later episodes too
    plays: bool = False  # whether it gets through its first steps
    script: Script | None = None  # the longest play that is reproducible
    one_to_a_process: bool = False
    one_instance: bool = False  # whether every copy is the same object
    clash: str | None = None  # how two copies fail even in separate processes


@dataclass(frozen=True)
class Probe:
    maker: Maker
    make_trial: MakeTrial
    alone: bool  # whether each copy has its own process, so that sharing one need not be tried
    limit: int | None  # an episode's limit in frames, if the run is the one to apply it

    def findings(self) -> Findings:
        # A limit that was read off the environment needs no second look.
        earlier = _found.get(dataclasses.replace(self, limit=None)._key(Probe._look))
        if earlier and self.limit == earlier[1].facts.limit:
            return earlier[1]
        return self._remembered(Probe._look)

    def episode_length(self, check_stop: Callable[[], None]) -> int | None:
        """The frames in one episode of random play. None if it has not ended after LONGEST_EPISODE."""
        return self._remembered(Probe._long_episode, check_stop)

    def goal_facts(self) -> GoalFacts:
        return self._remembered(Probe._goal_facts)

    def largest_set(self) -> int:
        """The most things that a set holds in some random play."""
        return self._remembered(Probe._largest_set)

    def team_state(self) -> tuple[Space[Any], Any] | None:
        """The space of a team's `state()` and its first value, or None if it has no state."""
        return self._remembered(Probe._team_state)

    def _remembered(self, work: Callable[..., Any], *arguments: Any) -> Any:
        if (key := self._key(work)) not in _found:
            _found[key] = self, work(self, *arguments)
        return _found[key][1]

    def _key(self, work: Callable[..., Any]) -> tuple[Any, ...]:
        source = self.maker.source
        return work, id(getattr(source, "__self__", source)), repr(self)

    def _trial(self, kind: type[Copy] = Copy, generators: Iterable[str] = GLOBAL_GENERATORS) -> Trial:
        maker = self.maker
        env = kind(maker.make, maker.options, maker.copy_option, list(generators), 0)
        try:
            trial = self.make_trial(env, maker.setting)
        except BaseException:
            env.close()
            raise
        trial.limit = self.limit
        return trial

    def _look(self) -> Findings:
        try:
            found = self._look_here()
        except UserError:
            raise
        except Exception as error:  # this process may hold its one instance already
            try:
                found = in_a_worker(dataclasses.replace(self, alone=True)._look_here)
            except Exception:
                raise error from None
            found.one_to_a_process = True
        if self.alone or found.one_to_a_process:
            in_new_process = functools.partial(Remote, self._trial)
            with contextlib.suppress(RunError), contextlib.closing(in_new_process()) as trial:
                found.clash = _disturbance(trial, in_new_process, found)
            if found.clash and _fails_alone(in_new_process, found):
                found.clash = None  # the run will meet that fault too, and name it
        return found

    def _look_here(self) -> Findings:
        with contextlib.closing(self._trial(WatchedCopy)) as trial:
            found, played = Findings(trial.facts), None
            try:
                played = _play_alone(trial, found)
            except UserError:
                raise
            except Exception:  # the run will meet it too, and record it
                pass
            found.generators = set(trial.env.used)

            def neighbour() -> Trial:
                other = self._trial()
                found.one_instance |= other.env.unwrapped is trial.env.unwrapped
                return other

            if not self.alone and _disturbance(trial, neighbour, found, played):
                found.one_to_a_process = not found.one_instance
        return found

    def _later_trial(self) -> contextlib.closing[Any]:
        """One more copy, in a process of its own if the first look showed that it needs one."""
        found = self.findings()
        make: Any = functools.partial(self._trial, generators=found.generators)
        return contextlib.closing(Remote(make) if self.alone or found.one_to_a_process else make())

    def _goal_facts(self) -> GoalFacts:
        with self._later_trial() as trial:
            try:
                return trial.goal_facts()
            except Exception as error:  # the run will meet it too, and record it
                return GoalFacts(f"random play raised {error!r}")

    def _largest_set(self) -> int:
        with self._later_trial() as trial:
            return trial.largest_set()

    def _team_state(self) -> tuple[Space[Any], Any] | None:
        with self._later_trial() as trial:
            return trial.team_state()

    def _long_episode(self, check_stop: Callable[[], None]) -> int | None:
        with (
            self._later_trial() as trial,
            contextlib.suppress(Exception),  # if it fails so far in, it has no end to leave room for
        ):
            trial.reset(0, 0)
            for most in range(100, LONGEST_EPISODE + 1, 100):
                check_stop()
                if length := trial.play_on(most):
                    return length
        return None


# A config is checked several times, and a sweep's hundreds of times. Each entry keeps its source alive.
_found: dict[tuple[Any, ...], tuple[Probe, Any]] = {}


def forget() -> None:
    """Clears the cached findings.

    Each command calls this, since a notebook may have changed the environment.
    """
    _found.clear()


def _play(trial: Any, script: Script | None, seed: int | None = 0) -> Iterator[tuple[int, Any]]:
    """Plays `script` from `seed`, and yields what is seen, with the number of its episode.

    The first FIRST_STEPS steps take the first allowed action, and all later ones are random.
    """
    if not script:
        return
    yield 0, trial.move_on(0) if seed is None else trial.reset(seed, 0)
    for step in range(script.seeded):
        seen, ended = trial.step(step < FIRST_STEPS)
        yield 0, seen
        if ended:
            break
    episode, ended = 0, True
    for _ in range(script.later):
        if ended:
            episode += 1
            yield episode, trial.reset(None, episode)
        seen, ended = trial.step()
        yield episode, seen


def _alike(first: Iterable[Any], second: Iterable[Any]) -> bool:
    """Whether two plays are the same. It stops at the first difference, which spares the rest of a play."""
    return all(
        data_equivalence(one, other, exact=True) for one, other in itertools.zip_longest(first, second)
    )


def _seeded_part(play: Play) -> Play:
    return [each for each in play if not each[0]]


def _play_alone(trial: Trial, found: Findings) -> Play:
    """Plays one copy by itself, and notes what it shows in `found`. Returns the play of `found.script`."""
    played = _play_twice(trial, found, FIRST_STEPS)
    found.plays = True
    # How a run reads the environment depends only on the first steps, and never on the machine's speed.
    trial.facts = dataclasses.replace(trial.facts, seen=[], masks={})
    with contextlib.suppress(Exception):  # the first steps have told what they can
        steps = min(int(SECONDS / np.quantile(trial.step_seconds, 0.75)), MOST_STEPS)
        if found.script and found.script.seeded == FIRST_STEPS < steps:
            played = _play_twice(trial, found, steps) or played
        if found.repeats and _seed_rewinds(trial, _seeded_part(played)):
            found.follows_seed, found.rewinds = False, True
    return played


def _play_twice(trial: Trial, found: Findings, steps: int) -> Play:
    """Plays the same script twice, and notes in `found` how much of it repeats. Returns that part."""
    first, second = (list(_play(trial, Script(steps))) for _ in range(2))
    seeded = _seeded_part(first)
    found.follows_seed = _alike(seeded, _seeded_part(second))
    found.repeats = found.repeats and _alike(first, second)
    if not found.follows_seed:
        return []
    found.script = Script(len(seeded) - 1, LATER_STEPS * found.repeats)
    return first if found.repeats else seeded


def _seed_rewinds(trial: Trial, seeded: Play) -> bool:
    """Whether any seed takes the environment back to the start of its data.

    If it does, two unseeded episodes differ even though they start from the same random state.
    """

    def episode(seed: int | None) -> Play:
        return list(_play(trial, Script(len(seeded) - 1, 0), seed))

    if _alike(unseeded := episode(None), seeded):
        return False
    if trial.drew_from_np_random() and not trial.env.used:
        return not _alike(unseeded, episode(None))
    # It may have a private random generator. But then another seed would give another episode too.
    if not (_alike(episode(1), seeded) and _alike(episode(2), seeded)):
        return False
    unseeded = episode(None)
    return not _alike(unseeded, seeded) and _alike(episode(3), seeded) and _alike(episode(None), unseeded)


def _disturbance(
    trial: Any, make_other: Callable[[], Any], found: Findings, alone: Play | None = None
) -> str | None:
    """Describes what goes wrong beside a second copy, or returns None. `alone` is a play known to repeat."""
    for _ in range(ROUNDS):
        if alone is None:
            try:
                alone, again = (list(_play(trial, found.script)) for _ in range(2))
            except Exception as error:
                return f"the first fails once a second has been closed ({error})"
            if not _alike(alone, again):
                return None
        try:
            with contextlib.closing(_beside(trial, make_other, found)) as together:
                if _alike(alone, together):
                    return None
        except Exception as error:
            return f"a second fails beside the first ({error})"
        alone = None
    return "each changes the other's episodes"


def _fails_alone(make: Callable[[], Any], found: Findings) -> bool:
    """Whether one copy fails by itself, within as many plays as `_disturbance` takes."""
    with contextlib.closing(make()) as trial:
        try:
            for _ in range(3 * ROUNDS):
                list(_play(trial, found.script))
        except Exception:
            return True
    return False


def _beside(trial: Any, make_other: Callable[[], Any], found: Findings) -> Generator[Any, None, None]:
    """Yields the reproducible play while another copy is made, played and closed, as in an evaluation."""
    play = _play(trial, found.script)
    yield from itertools.islice(play, 1)
    with contextlib.closing(make_other()) as other:
        if found.plays:  # many simulators start only at their first reset
            other.reset(1, 0)
        for seen in itertools.islice(play, max(found.script.seeded if found.script else 0, FIRST_STEPS) + 2):
            yield seen
            with contextlib.suppress(Exception):  # its own failures may not be caused by the other copy
                if other.step()[1]:
                    other.reset(None, 0)
    yield from play
