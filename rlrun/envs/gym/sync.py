"""A batch of ordinary Gymnasium environments, stepped one after another."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from rlrun.compiler.jit import Array
from rlrun.envs.base import OutsideEnvs, StateLost, Step, apply_time_limit
from rlrun.envs.convert.converter import Converter
from rlrun.envs.convert.masks import MASK, mask_of, refuse_late_mask
from rlrun.envs.convert.members import refuse_nan
from rlrun.envs.convert.nested import is_composite
from rlrun.envs.convert.observations import in_episode
from rlrun.envs.gym.frames import frame_of
from rlrun.envs.gym.goals import Trail
from rlrun.envs.gym.info import by_name
from rlrun.envs.gym.recorded import RecordedEnv
from rlrun.envs.spec import NO_LIMIT, EnvSpec
from rlrun.errors import RunError
from rlrun.state import require_alike, require_names

FORBIDDEN_ACTION = (
    "the agent chose an action that the mask forbids. Pass its scores through setup.allowed(scores, obs), "
    "and explore among the actions that this leaves"
)


class SyncEnvs(OutsideEnvs):
    def __init__(
        self,
        envs: Sequence[gymnasium.Env[Any, Any]],
        spec: EnvSpec,
        converter: Converter | None = None,
        trail: Callable[[Any], Trail] | None = None,
    ) -> None:
        super().__init__(
            converter or Converter.plain(envs[0].observation_space, envs[0].action_space), len(envs)
        )
        actions = self.converter.actions
        self.decode = (
            (lambda action: actions.outward(action[None])[0]) if is_composite(actions.outside) else None
        )
        # A mask can cut a repeat short, so the time limit is then counted in frames.
        in_frames = spec.frame_skip > 1 and spec.max_episode_steps and self.layout.mask
        frame_limit, self.limit = (
            (spec.limit * spec.frame_skip, NO_LIMIT) if in_frames else (NO_LIMIT, spec.limit)
        )
        self.singles = [
            RecordedEnv(
                env, spec.frame_skip, frame_limit, self.decode, self._may_repeat, trail and trail(env)
            )
            for env in envs
        ]
        self.fps = (envs[0].metadata.get("render_fps") or 30) / spec.frame_skip
        self.lengths = np.zeros(self.count, np.int64)
        self.flags = np.ones((self.count, sum(actions.choices)), np.bool_)  # the environments' own masks

    def reset(self, seeds: Sequence[int]) -> Array:
        self.lengths[:] = 0
        for single, seed in zip(self.singles, seeds, strict=True):
            single.reset(seed)
        return self._observe(np.ones(self.count, np.bool_))

    def step(self, actions: Array, active: Array) -> Step:
        if (
            self.converter.mask_source
            and (active & ~self.converter.actions.allowed(actions, self.flags)).any()
        ):
            raise RunError(FORBIDDEN_ACTION)
        choices, reward = self._choices(self.outward(actions)), np.zeros(self.count)
        for i in active.nonzero()[0].tolist():
            reward[i] = self.singles[i].step(choices[i])
        return self.outcome(active, reward)

    @property
    def has_plain_steps(self) -> bool:
        """Whether observations are arrays that agents take as they are, so that `step_quietly` applies."""
        is_plain = self.converter.observations.is_box and self.layout.dtype == np.float32
        return is_plain and not (self.converter.mask_source or self.layout.mask or self.singles[0].trail)

    def step_quietly(self, actions: Array, obs: Array, reward: Array) -> bool:
        """Steps every environment, and fills `reward`. It neither counts the step nor checks its numbers.

        Returns whether nothing else happened, and then it has filled `obs` too. Otherwise call `outcome`.
        """
        is_quiet, shape = True, obs.shape[1:]
        for i, choice in enumerate(self._choices(self.outward(actions))):
            single = self.singles[i]
            reward[i], seen, info = single.step(choice), single.obs, single.info
            fits = type(seen) is np.ndarray and seen.shape == shape and seen.dtype.kind in "biuf"
            if is_quiet := is_quiet and fits and not single.over and type(info) is dict and MASK not in info:
                obs[i] = seen
        return is_quiet

    def outcome(self, active: Array, reward: Array) -> Step:
        """Finishes a step that the `active` environments have taken."""
        terminated, truncated = np.zeros(self.count, np.bool_), np.zeros(self.count, np.bool_)
        for i, single in enumerate(self.singles):
            if single.over and active[i]:
                terminated[i], truncated[i] = single.terminated, not single.terminated
        ended = apply_time_limit(self.lengths, active, terminated, truncated, self.limit)
        moved = active & ~terminated if self.converter.mask_source else None
        refuse_nan(reward)
        self.stepped = active
        step = Step(self._observe(moved, ended), reward, terminated, truncated, ended, active)
        return step._replace(relabelled=self._relabelled(step)) if self.singles[0].trail else step

    def _relabelled(self, step: Step) -> Array:
        episodes = np.full(self.count, None, object)
        for i, single in enumerate(self.singles):
            if single.trail and step.valid[i] and (step.ended[i] or single.trail.is_full):
                episodes[i] = single.trail.relabelled()
        return episodes

    def _may_repeat(self, single: RecordedEnv, action: Any) -> bool:
        if not self.converter.mask_source:
            self._watch_for_mask(single)
            return True
        return self.converter.actions.allows_own(action, self._flags_of(single))

    def outward(self, actions: Array) -> Array:
        return actions.copy() if self.decode else self.converter.actions.outward(actions)

    def _choices(self, outward: Array) -> Any:
        """Splits a batch of actions into one for each environment. A Discrete action becomes a plain int."""
        if self.decode or (outward.ndim == 1 and not isinstance(self.converter.actions.outside, Discrete)):
            return [outward[i, ...] for i in range(len(outward))]
        return outward.tolist() if outward.ndim == 1 else outward

    def restart(self, step: Step) -> Array:
        for i in step.ended.nonzero()[0]:
            self.singles[i].reset()
        return self._observe(step.ended)

    def metrics(self, index: int) -> dict[str, float]:
        return self.singles[index].metrics()

    def step_metrics(self) -> dict[str, Array]:
        return by_name(self.given())

    def given(self) -> list[dict[str, float]]:
        """The numbers in each environment's `info` at the latest step."""
        return [single.given if took else {} for single, took in zip(self.singles, self.stepped, strict=True)]

    def render(self, index: int) -> Array | None:
        return frame_of(self.singles[index].env)

    def close(self) -> None:
        for single in self.singles:
            single.env.close()
        self.singles.clear()  # they refer to this batch, which would keep them alive

    def state_dict(self) -> dict[str, Any]:
        recipes, obs = [single.recipe() for single in self.singles], self._observe()
        return {"recipes": recipes, "lengths": self.lengths, "obs": self.layout.flat(obs)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        require_names(("recipes", "lengths", "obs"), state)
        require_alike({"lengths": self.lengths}, {"lengths": state["lengths"]})
        for single, recipe in zip(self.singles, state["recipes"], strict=True):
            single.follow(recipe, self._choices)
        over = np.array([single.over for single in self.singles])
        if not np.array_equal(self.layout.flat(self._observe(~over, ~over)), state["obs"]):
            raise StateLost
        self.lengths[:] = state["lengths"]

    def _observe(self, moved: Array | None = None, ended: Array | None = None) -> Array:
        """Builds the batch of observations. `moved` marks the environments whose masks must be read again."""
        masks, singles = None, self.singles
        if self.converter.mask_source:
            if moved is not None:
                self._read_masks(moved, ended)
            masks = self.converter.actions.masks(self.flags)
        else:
            for single in singles:
                if single.info:
                    self._watch_for_mask(single)
        return self.converter.observations.batch_from_envs(
            [single.obs for single in singles],
            masks,
            terminated=lambda i: singles[i].terminated,
            place=lambda i: in_episode(singles[i].frames),
        )

    def _watch_for_mask(self, single: RecordedEnv) -> None:
        if not (self.converter.ignores_masks or single.terminated):
            refuse_late_mask(single.info)

    def _flags_of(self, single: RecordedEnv) -> Array:
        assert self.converter.mask_source
        mask = mask_of(single.env, single.obs, single.info, self.converter.mask_source)
        return self.converter.actions.flags_from_env(mask)

    def _read_masks(self, moved: Array, ended: Array | None) -> None:
        actions = self.converter.actions
        for i in moved.nonzero()[0].tolist():
            self.flags[i] = self._flags_of(self.singles[i])
        stuck = ~actions.allows_something(self.flags)
        if (stuck if ended is None else stuck & ~ended).any():
            raise RunError(
                "the environment's action mask allows nothing, in an episode that goes on. "
                "End the episode there, or allow an action that does nothing"
            )
        self.flags[stuck] = True
