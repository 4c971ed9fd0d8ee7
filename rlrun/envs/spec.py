"""The settings that every kind of environment has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from rlrun.compiler.jit import Array
from rlrun.config.switches import Needs
from rlrun.config.types import Int, NonNegative, PositiveCount, Real
from rlrun.envs.base import Envs
from rlrun.envs.convert.converter import Converter
from rlrun.envs.stack import stacked
from rlrun.errors import UserError

Purpose = Literal["check", "train", "eval", "video"]  # for "check", only the spaces are needed
NO_LIMIT = 2**62
FALLBACK_CAP = 10_000  # steps at which evaluation cuts an episode that has no limit, unless it needs more
MOST_ENVS, MOST_OUTSIDE_ENVS = 65536, 4096  # an outside environment is a Python object, and slow to make


def _in_order(bounds: Any) -> Any:
    sizes = {np.size(each) for each in bounds} - {1} if bounds else ()
    if bounds and (len(sizes) > 1 or np.greater(*bounds).any()):
        raise ValueError("should be [LOW, HIGH], with no low above its high")
    return bounds


Workers = Annotated[Int, Field(ge=0, le=256)]
Bound = Real | Annotated[tuple[Real, ...], Field(min_length=1)]
ActionBounds = Annotated[tuple[Bound, Bound] | None, AfterValidator(_in_order)]


@dataclass(frozen=True)
class Takes:
    """The forms of observations, masks and actions that an agent accepts from an outside environment."""

    layout: bool = True  # observations as records, and not only as one array
    masks: bool = True  # beside the records, or else at the end of the one array
    actions: Literal["parts", "choice", "flat"] = "parts"  # see convert/actions.py
    unrounded: bool = False  # observations that are float64, whether or not float32 would do
    critic_parts: bool = True  # the parts in env.critic_only. An agent with no critic never gets them.
    state: bool = False  # a team's `state()`, in each player's row
    states: bool = True  # a Discrete observation as its number, since it only looks up a table


ANYTHING = Takes()

ON_PIXELS = Needs("env.obs=pixels", lambda own, _: own.obs == "pixels")
BY_POLICY = Needs("env.solved.by=policy", lambda own, _: own.by == "policy")
BY_RETURNS = Needs("env.solved.by=mean or each", lambda own, _: own.by != "policy")
JUDGED = Needs("env.solved.goal=RETURN", lambda own, _: own.by == "policy" or own.goal is not None)


@dataclass(frozen=True)
class Solved:
    """The rule for when a task counts as solved, judged over the latest training episodes."""

    # "mean": the mean return reaches `goal`. "each": every return does. "policy": after every episode, the
    # policy's value is within `gap` of the best.
    by: Literal["mean", "each", "policy"] = "mean"
    episodes: Annotated[Int, Field(ge=1, le=10**5), JUDGED] = 100
    goal: Annotated[Real | None, BY_RETURNS] = None
    gap: Annotated[NonNegative, BY_POLICY] = 0.0


@dataclass(frozen=True, kw_only=True)
class EnvSpec:
    """The `env` section of a config. Each kind of environment subclasses it."""

    num_envs: Annotated[Int, Field(ge=1, le=MOST_ENVS)]
    # These defaults are for a config file that lacks the key, and for our games when other libraries make
    # them.
    max_episode_steps: PositiveCount | None = None
    frame_skip: Annotated[Int, Field(ge=1, le=1000)] = 1
    frame_stack: Annotated[Int, Field(ge=1, le=64)] | None = None
    solved: Solved = Solved()

    breakdown: ClassVar[tuple[str, str, str] | None] = None  # a metric, and two others to group it by
    still: ClassVar[str | None] = None  # a run keeps the last frame of an episode under this name
    simulates: ClassVar[bool] = True  # whether it can be played
    exact: ClassVar[bool] = False  # whether its environments have an ExactEvaluator
    presets_by_obs: ClassVar[bool] = True  # whether a preset is for one choice of `env.obs` alone

    @property
    def limit(self) -> int:
        return self.max_episode_steps or NO_LIMIT

    def refuse_frames(self, reason: str, keys: Sequence[str] = ("frame_skip",)) -> None:
        """Refuses a frame skip or a frame stack other than 1, giving `reason`."""
        for key in keys:
            if (value := getattr(self, key) or 1) != 1:
                raise UserError(f"env.{key}={value}: {reason}. Use 1.")

    def filled_in(self) -> Self:
        """Returns the settings with the environment's own values in place of those left null."""
        raise NotImplementedError

    def for_agent(self, takes: Takes) -> Self:
        """Returns the settings adapted to an agent that accepts what `takes` says."""
        return self

    def for_data(self, data: Any, stored: Converter | None = None) -> Self:
        """Returns the settings for a run with these `DataSettings`, or for a policy's `stored` converter.

        Only a task that takes its spaces from them needs either.
        """
        return self

    def notes(self) -> list[str]:
        """Messages about what was chosen for the user, which are printed when a run starts."""
        return []

    def warnings(self) -> list[str]:
        return []

    def faults(self, limit_is_set: bool) -> list[str]:
        """Reasons why a run's results would be wrong, each with the way out.

        A stored run with faults opens.
        """
        return []

    def capped(self, cap: int) -> Self:
        """Returns the settings with episodes cut at `cap` steps, to evaluate a task with no time limit."""
        return replace(self, max_episode_steps=cap)

    @property
    def has_goals(self) -> bool:
        """Whether its observation has the keys achieved_goal and desired_goal."""
        return False

    def hindsight_obstacle(self) -> str | None:
        """Why an environment with goals cannot relabel its steps, or None if it can."""
        raise NotImplementedError

    def relabelling(self, n_step: int) -> Self:
        """Returns the settings for an environment whose training steps come with `Step.relabelled`."""
        raise NotImplementedError

    def random_length(self, check_stop: Callable[[], None]) -> int | None:
        """The steps in an episode of random play, if it is known to end. That may take long to find."""
        return None

    @property
    def follows_seed(self) -> bool:
        """Whether a seed chooses the episode. If it does not, evaluation seeds only its first episode."""
        return True

    @property
    def small_images_get_small_kernels(self) -> bool:
        """Whether small images get small kernels by default.

        They do not in our games, whose presets are tuned for `network=cnn` at any size.
        """
        return False

    @property
    def most_envs(self) -> int:
        return MOST_ENVS

    @property
    def eval_width(self) -> int:
        """How many episodes evaluation plays at once."""
        return 20

    def opponent_runs(self) -> dict[str, str]:
        """The RUNs whose frozen policies are part of this environment, by the key that names each."""
        return {}

    def why_a_run(self, key: str) -> str:
        """A phrase for messages that says why the value of a key in `opponent_runs` is taken for a RUN."""
        return "names a RUN"

    def from_key(self, key: int, obs: Array) -> Array:
        """The actions that a person means by the key at this place in `action_names`."""
        return np.array([key])

    def action_at(self, x: int, y: int) -> int | None:
        """The action that a person means by a click on this pixel of a frame, if any."""
        return None

    def make(self, count: int, purpose: Purpose) -> Envs:
        """Makes `count` environments, without frame stacking."""
        raise NotImplementedError

    def build(self, count: int, purpose: Purpose) -> Envs:
        return stacked(self.make(count, purpose), self.frame_stack or 1)


@dataclass(frozen=True, kw_only=True)
class OutsideSpec(EnvSpec):
    """Environments of another library, whose spaces are converted to suit the agent."""

    # This is no key of the config: it follows from the agent's class.
    takes: Annotated[SkipJsonSchema[InstanceOf[Takes]], Field(exclude=True)] = ANYTHING

    def for_agent(self, takes: Takes) -> Self:
        return replace(self, takes=takes)

    @property
    def most_envs(self) -> int:
        return MOST_OUTSIDE_ENVS
