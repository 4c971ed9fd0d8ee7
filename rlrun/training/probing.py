"""Trains a user's agent on the probe tasks, and names the first that it fails."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.agents.base import Agent
from rlrun.agents.critics import Critics
from rlrun.agents.deep_policy import DeepPolicy
from rlrun.agents.deep_settings import DeepSettings
from rlrun.attributes import to_numpy
from rlrun.config.library import Library
from rlrun.config.overrides import key_of
from rlrun.diagnosis.finding import finding
from rlrun.diagnosis.probes import PROBES, STATES, Probe
from rlrun.errors import Diverged, raised_at
from rlrun.training.building.check import Config
from rlrun.training.building.compose import compose_job
from rlrun.training.evaluation import greedy
from rlrun.training.examination import is_a_script
from rlrun.training.loop import Loop
from rlrun.training.run import built_loop
from rlrun.training.stop import StopRequest
from rlrun.training.stopwatch import Stopwatch
from rlrun.wording import formatted

STEPS, LOOKS, MOST_SECONDS = 12_000, 40, 8  # for each probe
MIRRORED = ("action", "delayed")  # probes that luck could pass, so their mirrored versions are run too
ENOUGH_UPDATES = 2000  # an agent that runs out of time is judged only after this many updates
# Settings for the probes. n_step is 1, since a multi-step return would bridge the delay. Keys that an agent
# lacks are left out, as in a sweep.
USUAL = """agent.optimiser=adam agent.lr=0.003 agent.gamma=0.9 agent.n_step=1 agent.batch_size=64
    agent.tau=0.05 agent.warmup_steps=200 agent.gradient_steps=1 agent.target_every=100
    network.hidden=[32,32]"""
IN_A_ROW, TOLERANCE = 4, 0.3  # correct checks in a row that a pass needs; the error allowed in a value


def probe_results(config: Config, library: Library, watch: Stopwatch) -> Iterator[dict[str, Any]]:
    """Each probe's `name`, `outcome` and any `detail`, up to the first that the agent does not pass."""
    for name in PROBES:
        for mirrored in (False, True)[: 1 + (name in MIRRORED)]:
            try:
                with built_loop(compose_job(_words(config, name, mirrored), library, {}), None) as loop:
                    probe = PROBES[name].mirrored() if mirrored else PROBES[name]
                    outcome, detail = _outcome(probe, loop, watch)
            except Diverged as error:
                outcome, detail = "failed", str(error).partition(". ")[0]
            except Exception as error:  # the agent may be written for one task's spaces
                outcome, detail = "not run", f"{type(error).__name__}: {error} ({raised_at(error)})"
            if outcome in ("failed", "not run"):
                yield {"name": name, "outcome": outcome, "detail": detail}
                return
        yield {"name": name, "outcome": outcome, "detail": detail}


def _words(config: Config, name: str, mirrored: bool) -> list[str]:
    """The overrides that train the agent, as it was typed, on a probe."""
    agent, settings = config.setup.player_agent or config.agent, config.setup.settings
    words = [f"agent={config.run.agent['name']}"]
    words += [word for word in config.overrides if key_of(word).startswith(("agent.", "explore"))]
    spaces = f"discrete:{config.setup.discrete},states:{agent.needs == 'states'}"
    words += ["env=gym", "env.factory=rlrun.diagnosis.probes:ProbeEnv"]
    words += [f"env.options={{name:{name},mirrored:{mirrored},{spaces}}}"]
    words += [f"train.steps={STEPS}", "threads=1", "device=cpu"]
    if isinstance(settings, DeepSettings):  # a probe tests the code, and not the tuning
        words += [*USUAL.split(), f"agent.update_every={4 if hasattr(settings, 'replay') else 128}"]
    return words


def _outcome(probe: Probe, loop: Loop, watch: Stopwatch) -> tuple[str, str]:
    loop.begin_episodes()
    began, streak, wrong = watch.now(), 0, ""
    for look in range(1, LOOKS + 1):
        loop.run(STEPS * look // LOOKS, began + MOST_SECONDS - watch.now(), StopRequest(), watch)
        loop.agent.metrics()
        if not (answers := list(_mistakes(probe, loop.agent))):
            return "not judged", "it ran, and the agent has no values that rlrun can read"
        wrong = next(filter(None, answers), wrong)
        streak = 0 if any(answers) else streak + 1
        if streak == IN_A_ROW or (streak and look == LOOKS):
            return "passed", ""
        if watch.now() > began + MOST_SECONDS and look < LOOKS:
            if loop.clock.updates >= ENOUGH_UPDATES and not streak:
                break
            return "not run", f"the agent took over {MOST_SECONDS} s for {loop.clock.steps:,} steps"
    if is_a_script(loop):
        return "not run", "the agent counts no updates and its policy never changed, so it learns nothing"
    return "failed", f"after {loop.clock.steps:,} steps, {wrong}"


def _mistakes(probe: Probe, agent: Agent) -> Iterator[str]:
    """Yields what is wrong with each of the agent's answers that can be read, or "" for a correct one."""
    obs = agent.setup.layout.batch(np.eye(STATES, dtype=np.float32))
    actions, values = greedy(agent.policy)(obs).reshape(STATES), _values(agent, obs)
    for state in sorted({*probe.starts, *probe.pays}):
        if (side := probe.best_side(state)) is not None:
            is_right = (actions[state] > 0) == side
            better = side if agent.setup.discrete else "one above 0" if side else "one below 0"
            yield "" if is_right else f"its action is {actions[state]:.2g} where {better} pays more"
        if (
            values is not None
            and (value := probe.value(state, getattr(agent.settings, "gamma", 1))) is not None
        ):
            is_right = abs(values[state] - value) <= TOLERANCE
            yield "" if is_right else f"its value is {formatted(values[state])} where the true one is {value}"


def _values(agent: Agent, obs: Any) -> Any:
    """Each state's value in the task's units, or None if the agent's values cannot be read."""
    policy: Any = agent.policy
    unit = policy.reward_unit if isinstance(policy, DeepPolicy) else 1.0
    if hasattr(policy, "action_values"):
        return unit * np.max(policy.action_values(obs), axis=1)
    if not isinstance(policy, DeepPolicy):
        return None
    if isinstance(critics := getattr(agent, "critics", None), Critics):
        inputs = policy.inputs(obs)
        return unit * to_numpy(critics.first_q(inputs, agent.policy.actions(inputs)).detach())  # type: ignore[attr-defined]
    return unit * policy.state_values(policy.normalised(obs)) if "state_value" in policy.predictions else None  # type: ignore[attr-defined]


def probe_finding(result: dict[str, Any], config: Config) -> dict[str, Any]:
    probe, ours = PROBES[result["name"]], [kind for kind in config.agent.__mro__ if kind is not Agent]
    parent = next((kind.__name__.lower() for kind in ours if kind.__module__.startswith("rlrun.")), "")
    return finding(
        "probe_failed",
        f"The agent fails the probe `{result['name']}`, in which {probe.task}: {result['detail']}.",
        f"Unless that is expected, or the agent only learns slowly, check {probe.suspect}. "
        "To see an agent that passes",
        {"agent": parent if parent in ("dqn", "sac", "td3") else "ppo"},
    )._asdict()
