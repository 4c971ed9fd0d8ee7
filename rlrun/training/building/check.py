"""Checks plain config values, and turns them into the typed parts that a run is built from."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rlrun.agents.base import Agent, Fixed, Policy, Setup
from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.schedules import Clock
from rlrun.callbacks import Callback
from rlrun.config.layers import Origin
from rlrun.config.parsing import parse, plain
from rlrun.config.switches import UnusedKeys
from rlrun.config.variables import as_stored, require_passwords
from rlrun.data.settings import DataSettings
from rlrun.envs.convert.converter import Converter
from rlrun.envs.gym.probed import ProbedSpec
from rlrun.envs.layout import choices_of
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.spaces import Spaces
from rlrun.envs.spec import FALLBACK_CAP, EnvSpec
from rlrun.envs.stack import deployed
from rlrun.errors import UserError
from rlrun.networks.engine import Engine
from rlrun.runs.checkpoint import Checkpoint
from rlrun.runs.schema import MOST_SELECTION_STEPS, RANDOM, SELECTION_EPISODES, Eval, RunSettings
from rlrun.training.building.callbacks import callback_maker, new_callback
from rlrun.training.building.changes import phases
from rlrun.training.building.data import dataset_for, settled_data
from rlrun.training.building.engines import cores, settled_engine
from rlrun.training.building.fit import Mismatch, Task, incompatibility, takes, task_of
from rlrun.training.building.hindsight import settled_hindsight
from rlrun.training.building.levels import Level, described, on_level, refuse_trained_on
from rlrun.training.building.limits import check_sizes
from rlrun.training.building.networks import network_values
from rlrun.training.building.sections import env_label, labels_of, settings_of, stored_settings, target_of
from rlrun.training.building.setup import agent_setup


@dataclass(frozen=True)
class Config:
    values: dict[str, Any]  # as stored: complete, with `auto` and null resolved, and variables as references
    run: RunSettings
    env: EnvSpec  # the environment that is evaluated on, which is the last level
    agent: type[Agent]
    setup: Setup[Any]
    levels: list[EnvSpec]  # trained on, in order; without `train.levels`, that is `env` alone
    held_out: list[EnvSpec]
    spaces: Spaces  # the spaces of `env`, with the converter to the environment's own
    opponents: dict[str, Any] = dataclasses.field(default_factory=dict)  # stored policies, by their RUN
    notes: tuple[str, ...] = ()  # for the user, when a run starts
    phases: tuple[tuple[int, Setup[Any]], ...] = ()  # each of `train.changes`: its step and new setup
    overrides: tuple[str, ...] = ()  # the overrides that it was composed from
    flags: tuple[str, ...] = ()  # the flags that select its config files
    origins: dict[str, Origin] = dataclasses.field(default_factory=dict)  # each value's origin, by key
    worked_out: dict[str, Any] = dataclasses.field(default_factory=dict)  # the keys that said null or auto
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)  # keys a job does not use, and why
    runs: dict[str, Any] = dataclasses.field(default_factory=dict)  # the RUNs that composing looked up

    @property
    def plays(self) -> bool:
        """Whether training plays episodes."""
        return self.env.simulates and not self.agent.offline

    @functools.cached_property
    def has_own_agent(self) -> bool:
        """Whether the agent is a class of the user's, which may be a subclass of one of ours."""
        return not self.run.agent["_target_"].startswith("rlrun.")

    def opponent_runs(self) -> dict[tuple[str, str], str]:
        """Maps each (key, RUN) pair that names an opponent to the reason why the value is read as a RUN."""
        named = {
            (key, run): spec.why_a_run(key)
            for spec in [*self.levels, *self.held_out]
            for key, run in spec.opponent_runs().items()
        }
        if self.run.eval.opponent != RANDOM:
            named["eval.opponent", self.run.eval.opponent] = "is not random, so it is a RUN"
        return named

    def faults(self, limit_is_set: bool = False) -> list[str]:
        """The reasons why results on any of the run's environments would be wrong. See `EnvSpec.faults`."""
        levels = [*(self.run.train.levels or [{}]), *self.run.eval.held_out]
        pairs = zip(levels, [*self.levels, *self.held_out], strict=True)
        found = (spec.faults(limit_is_set or "max_episode_steps" in level) for level, spec in pairs)
        return list(dict.fromkeys(fault for each in found for fault in each))

    def refuse_faults(self, limit_is_set: bool) -> None:
        if faults := self.faults(limit_is_set):
            raise UserError("\n".join(faults))

    def setup_at(self, steps: int) -> Setup[Any]:
        return next((setup for step, setup in reversed(self.phases) if step <= steps), self.setup)

    def new_agent(self, clock: Clock) -> Agent:
        return self.agent(self.setup_at(clock.steps), clock)

    def new_callbacks(self) -> list[Callback]:
        return [new_callback(entry) for entry in self.run.callbacks]

    def new_policy(self) -> Policy:
        """A new policy in float32, whatever the run trains in, so that its score holds on any machine."""
        # It uses one thread, since it may be called from several threads, or after a fork.
        engine = replace(self.setup.engine, bfloat16=False, threads=1)
        return self.agent.Policy(replace(self.setup, engine=engine))

    @property
    def deployed_spaces(self) -> Spaces:
        return deployed(self.spaces, self.env.frame_stack or 1)

    def checkpoint(self, path: Path, steps: int, policy: dict[str, Any], training: Any = None) -> Checkpoint:
        return Checkpoint(path, self.values, self.spaces, steps, policy, training, self.opponents)

    def policy_as_defined(self) -> Policy:
        """A new policy in PyTorch and on the CPU, whatever the run's engine and device."""
        return self.agent.Policy(replace(self.setup, engine=Engine()))


def check(values: dict[str, Any], stored: Converter | None = None) -> Config:
    """Checks a config. For a `stored` policy, env=none takes that policy's spaces, and not the data's."""
    run = parse(RunSettings, values)
    definition = target_of(run.agent, "agent", Agent)
    run = _read_alike(run, definition)
    base = env_spec(run.env, definition, run.data, stored)
    run = replace(run, data=settled_data(run, definition, base))
    levels = _levels(run, "train.levels", run.train.levels, definition) or [base]
    held_out = _levels(run, "eval.held_out", run.eval.held_out, definition)
    env = levels[-1]
    task = task_for(env)
    _check_levels(run, levels, held_out, task)
    if reason := incompatibility(definition, task):
        what = f"play {env_label(run.env)}" if env.simulates else "learn from this data"
        hint = " If they are amounts, add env.whole_actions=numbers." * (
            not env.simulates and bool(choices_of(task.action_space))
        )
        raise Mismatch(f"agent={run.agent['name']} cannot {what}, {reason}.{hint}", task)
    agent, setup = agent_setup(run, task)
    setup, levels, notes = settled_hindsight(setup, levels)
    _check_solved(run, env, task, setup.memory is not None)
    _check_turns(run, task)
    check_sizes(setup.settings, setup.network, task.layout, env)
    # A player's row holds all of its own frames.
    frames = 1 if isinstance(task.obs_space, MultiAgentSpace) else env.frame_stack or 1
    setup = replace(setup, num_envs=env.num_envs, frame_stack=frames, seats=len(task.turns) or 1)
    setup = replace(setup, data=dataset_for(run, definition, env, task, setup.memory is not None))
    setup = replace(setup, engine=settled_engine(run, agent, setup))
    used_engine = {"engine": setup.engine.name} if isinstance(setup.settings, DeepSettings) else {}
    env_values = as_stored(labels_of(run.env) | plain(base) | _left_to_levels(run), run.env)
    run = replace(
        run,
        name=run.name or default_name(vars(run) | {"env": env_values}),
        device=setup.engine.device,
        threads=run.threads or _useful_threads(setup),
        env=env_values,
        agent=stored_settings(run.agent, setup.settings) | used_engine,
        explore=stored_settings(run.explore, setup.explore[1]),
        network=as_stored(labels_of(run.network) | network_values(run.network, setup), run.network),
        eval=replace(
            _with_selection(run, learns=not issubclass(definition, Fixed) and not task.turns),
            fallback_cap=run.eval.fallback_cap or (None if isinstance(env, ProbedSpec) else FALLBACK_CAP),
        ),
    )
    require_passwords(run.callbacks, "callbacks")
    for entry in run.callbacks:
        callback_maker(entry)
    config = Config(plain(run), run, env, agent, setup, levels, held_out, task.spaces, notes=tuple(notes))
    later = [(step, _later_setup(then, config, task)) for step, then in phases(config.values, definition)]
    return replace(config, phases=tuple(later))


def _with_selection(run: RunSettings, learns: bool) -> Eval:
    """The eval settings, with the size of the evaluations that choose the best checkpoint filled in.

    `selection_episodes` stays null where the episodes' length will decide it.
    """
    settings, steps = run.eval, run.eval.selection_steps
    episodes, is_few = settings.selection_episodes, settings.episodes < SELECTION_EPISODES
    if steps is None:
        is_untuned = not run.preset or run.agent.get("normaliser") == "invariant"
        by_steps = learns and run.auto_defaults and is_untuned and not (episodes or is_few)
        steps = (
            min(run.train.steps // 10, settings.every or MOST_SELECTION_STEPS, MOST_SELECTION_STEPS)
            * by_steps
        )
    episodes = episodes or (None if steps else min(settings.episodes, SELECTION_EPISODES))
    return replace(settings, selection_episodes=episodes, selection_steps=steps)


def _later_setup(values: dict[str, Any], config: Config, task: Task) -> Setup[Any]:
    try:
        later = agent_setup(parse(RunSettings, values), task)[1]
        check_sizes(later.settings, later.network, task.layout, config.env)
    except UserError as error:
        raise UserError(f"train.changes: {error}") from None
    return replace(config.setup, settings=later.settings, schedule=later.schedule, explore=later.explore)


def _levels(run: RunSettings, key: str, levels: Sequence[Level], agent: type[Agent]) -> list[EnvSpec]:
    try:
        return [env_spec(on_level(run.env, level), agent, run.data) for level in levels]
    except UserError as error:
        raise UserError(f"{key}: {error}") from None


def _read_alike(run: RunSettings, agent: type[Agent]) -> RunSettings:
    """Gives all levels one value of each key of `env` that a level would otherwise find for itself.

    `precision` is float64 if any training level needs it, and `max_set_size` is the largest that any needs.
    """
    left_open = [key for key in ("precision", "max_set_size") if key in run.env and not run.env[key]]
    if not (left_open and (run.train.levels or run.eval.held_out)):
        return run
    trained = _levels(run, "train.levels", run.train.levels, agent) or [env_spec(run.env, agent)]
    is_wide = any(isinstance(spec, ProbedSpec) and spec.precision == "float64" for spec in trained)
    specs = [*trained, *_levels(run, "eval.held_out", run.eval.held_out, agent)]
    slots = max(getattr(spec, "max_set_size", None) or 0 for spec in specs)
    found = {"precision": "float64" if is_wide else "float32", "max_set_size": slots or None}
    return replace(run, env=run.env | {key: found[key] for key in left_open})


def _left_to_levels(run: RunSettings) -> dict[str, Any]:
    """The time limit as it was given, if there are levels. Null stays null, since each may have its own."""
    return (
        {"max_episode_steps": run.env.get("max_episode_steps")}
        if run.train.levels or run.eval.held_out
        else {}
    )


def _check_levels(run: RunSettings, levels: list[EnvSpec], held_out: list[EnvSpec], task: Task) -> None:
    refuse_trained_on(run.eval.held_out, held_out, levels)
    wanted, stack = (task.obs_space.shape, task.spaces.unscaled_actions), levels[-1].frame_stack
    for level, spec in zip(run.train.levels[:-1] + run.eval.held_out, levels[:-1] + held_out, strict=True):
        other = task_for(spec)
        if other.layout != task.layout and other.obs_space.shape == task.obs_space.shape:
            raise UserError(
                f"The level {described(level)} is read differently from the last level, "
                "or only one of them has an action mask. "
                "Set env.read_as, or env.mask=info for a mask in info, or env.mask=off."
            )
        if (other.obs_space.shape, other.spaces.unscaled_actions) != wanted or spec.frame_stack != stack:
            raise UserError(
                f"The level {described(level)} has observations of shape {other.obs_space.shape} "
                f"and the actions {other.spaces.unscaled_actions}. "
                f"One agent plays all levels, and the last has {wanted[0]} and {wanted[1]}."
            )


def _useful_threads(setup: Setup[Any]) -> int:
    if setup.engine.is_compiled:
        return setup.engine.threads
    return cores() if setup.layout.has_images and setup.engine.name == "torch" else 1


def default_name(values: dict[str, Any]) -> str:
    return f"{values['agent']['name']}-{env_label(values['env'])}-seed{values['seed']}"


def env_spec(
    section: dict[str, Any],
    agent: type[Agent] | None = None,
    data: DataSettings | None = None,
    stored: Converter | None = None,
) -> EnvSpec:
    require_passwords(section, "env")
    spec = parse(target_of(section, "env", EnvSpec), settings_of(section, "env"), "env.")
    if spec.num_envs > spec.most_envs:
        raise UserError(
            f"env.num_envs={spec.num_envs}: the limit for this environment is {spec.most_envs:,}."
        )
    return (spec.for_agent(takes(agent)) if agent else spec).for_data(data, stored).filled_in()


def task_for(env: EnvSpec) -> Task:
    with contextlib.closing(env.build(1, "check")) as envs:
        return task_of(envs)


def _check_turns(run: RunSettings, task: Task) -> None:
    if not task.turns:
        given = {"opponent": run.eval.opponent != RANDOM, "random_opening": run.eval.random_opening}
        for key in filter(given.get, given):
            why = f"is for turn-based games, and {env_label(run.env)} is not one."
            raise UnusedKeys({f"eval.{key}": f"eval.{key}={getattr(run.eval, key)} {why}"})
    elif run.train.levels:
        raise UserError(
            "train.levels is not for turn-based games. To continue from another run, use train.init_from."
        )
    elif run.checkpoint.best_by == "training":
        raise UserError(
            "checkpoint.best_by=training does not work in self-play, where the opponents improve too, "
            "so training returns do not show progress. Use checkpoint.best_by=eval."
        )


def _check_solved(run: RunSettings, env: EnvSpec, task: Task, has_memory: bool) -> None:
    by_policy = env.solved.by == "policy"
    if by_policy and not env.exact:
        raise UserError(
            "env.solved.by=policy needs a small world. Use env.solved.by=mean or each, with env.solved.goal."
        )
    judged = task.every_obs is not None and not has_memory if by_policy else env.solved.goal is not None
    if not judged and (run.train.stop_when_solved or env.solved.by == "each"):
        raise UserError(
            "Nothing says when this task is solved. Add env.solved.by=mean env.solved.goal=RETURN."
        )
