"""Findings about the environment, and about how the run reads it."""

import math

import numpy as np

from rlrun.diagnosis.figures import Figures
from rlrun.diagnosis.finding import Finding, finding
from rlrun.diagnosis.recall import FIRST
from rlrun.wording import counted, formatted, some

LONG_DELAY = 3  # in horizons; the discount keeps only a twentieth of a reward this far off
RARE = 0.05  # a reward is rare if at most this share of the training curve is not zero
BLIND = 0.7  # the share of the variance that the latest observation leaves unexplained
SMALL, LARGE, HUGE = 1e-3, 100, 10_000  # limits for values that reach a network unscaled


def no_reward(run: Figures) -> Finding | None:
    returns = run.curve("train/return")
    most = RARE * len(returns) if run.result else 0  # before the end, a first reward may be the start of more
    if np.count_nonzero(returns) > most or not (len(returns) or run.behaviours):
        return None
    if any(each.lowest_reward or each.highest_reward for each in run.behaviours):
        return None
    if (run.result and run.score) or run.is_known_to_learn:
        return None
    return finding(
        "no_reward",
        f"{'Hardly any' if returns.any() else 'No'} reward was earned in {_played(run)}, so there is "
        "nothing to learn from.",
        *_more_exploration(run, "Check that `step` returns the reward. If the reward is only rare"),
    )


def reward_ignores_action(run: Figures) -> Finding | None:
    returns = [*run.curve("train/return"), *(value for each in run.behaviours for value in each.returns)]
    if no_reward(run) or run.is_known_to_learn or len(returns) < 10:
        return None
    if np.ptp(returns) <= 1e-9 * abs(returns[0]):
        evidence = f"Every episode returned {formatted(returns[0])} in {_played(run)}, whatever was done"
    elif count := _equal_episodes(run):
        evidence = f"The policy and random play got exactly the same return in each of {count} episodes"
    else:
        return None
    return finding(
        "reward_ignores_action",
        f"{evidence}. So far the reward does not depend on the action.",
        *_more_exploration(run, "Check that `step` uses its action. If a goal is only hard to reach"),
    )


def _equal_episodes(run: Figures) -> int:
    """The number of episodes that random play and the policy both played, if all returns match, or 0."""
    floor, own = run.found.floor, run.found.behaviour
    if not (floor and own and floor.seed == run.config["eval.seed"]):
        return 0
    pairs = np.array(list(zip(floor.behaviour.returns, own.returns, strict=False)))
    is_telling = len(np.unique(pairs)) >= 3  # wins and losses could agree by chance
    return len(pairs) if is_telling and np.allclose(pairs[:, 0], pairs[:, 1], rtol=1e-9, atol=0) else 0


def _played(run: Figures) -> str:
    if run.curves:
        return f"{run.steps:,} steps of training"
    return f"{sum(each.steps for each in run.behaviours):,} steps of random play"


def _more_exploration(run: Figures, check: str) -> tuple[str, list[str]]:
    advice = f"{check}, reward progress toward it, or"
    has_strategy = "first_q" in run.settings or "dueling" in run.settings
    if has_strategy and run.found.has_states and run.config["explore.name"] == "epsilon":
        return f"{advice} use exploration that seeks new states", ["explore=lll"]
    return f"{advice} give exploration more steps to find it", [
        f"train.steps={10 * run.config['train.steps']}"
    ]


def constant_observation(run: Figures) -> Finding | None:
    seen = run.behaviours
    if len(seen) < 2 or any(each.obs_changes or each.mask_changes for each in seen) or run.is_perfect:
        return None
    # A bandit has no state, so its author uses one constant number as the observation.
    is_learned = run.found.obs_numbers == 1 and run.lead and run.lead[0] > 3 * run.lead[1]
    if is_learned or all(each.length == 1 for each in seen):
        return None
    advice = "Check that `reset` and `step` return the present state. If the task really shows nothing,"
    if run.found.takes_memory:
        way_out = f"{advice} let the policy count its steps", ["network=lstm"]
    else:
        way_out = f"{advice} let the policy sample its actions", ["eval.deterministic=false"]
    return finding(
        "constant_observation",
        f"The observation never changed in {sum(each.steps for each in seen):,} steps, so the policy cannot "
        "tell one situation from another.",
        *way_out,
    )


def unscaled(run: Figures) -> Finding | None:
    if run.is_perfect or not (run.behaviours and "normalise_obs" in run.settings):
        return None
    size, spread = (
        max(getattr(each, name) or 0 for each in run.behaviours) for name in ("obs_size", "obs_spread")
    )
    reward = max(each.reward_size for each in run.behaviours)
    typical = max(abs(each.step_reward or each.end_reward or 0) for each in run.behaviours)
    bound, found = run.found.action_size or 1, {}
    if not run.settings["normalise_obs"] and (size > LARGE or 0 < spread < SMALL):
        what = f"as large as {formatted(size)}" if size > LARGE else f"that vary by {formatted(spread)}"
        found["agent.normalise_obs"] = f"observations {what}"
    is_raw = not (run.settings.get("normalise_reward", True) or run.settings["reward_clip"])
    if is_raw and (typical > LARGE or 0 < reward < SMALL):
        found["agent.normalise_reward"] = f"rewards of up to {formatted(reward)}"
    if run.config.get("env.scale_actions") is False and not 0.1 <= bound <= 10:
        found["env.scale_actions"] = f"actions of up to {formatted(bound)}"
    if not found or not (run.struggles or ("agent.normalise_obs" in found and size > HUGE)):
        return None
    invariant = {"agent.normaliser": "invariant"} if found.keys() - {"env.scale_actions"} else {}
    return finding(
        "unscaled",
        f"The run leaves {some(found.values())} unscaled, and a network learns best from values near 1.",
        "Scale them",
        dict.fromkeys(found, True) | invariant,
    )


def short_horizon(run: Figures) -> Finding | None:
    delays, gamma = [each.delay for each in run.behaviours if each.delay], run.settings.get("gamma", 1)
    # The worse the run did, the less it takes to suspect the discount.
    is_suspect = run.is_at_the_floor and gamma <= 0.8
    # Most of random play's episodes saw no unusual reward.
    if is_suspect and run.behaviours and run.behaviours[0].delay is None:
        delays = [run.behaviours[0].length]
    if not (delays and gamma < 1) or run.is_perfect:
        return None
    horizon, delay = 1 / (1 - gamma), delays[0]
    if delay < max(LONG_DELAY * horizon * (0.5 if is_suspect else 1 if run.struggles else 2), 2):
        return None
    return finding(
        "short_horizon",
        f"With agent.gamma={gamma:g} the agent looks about {counted(round(horizon), 'step')} ahead, "
        f"but an action takes about {delay:,.0f} steps to affect the reward.",
        "Look further ahead",
        {"agent.gamma": round(1 - float(f"{1 / max(delay, 50):.1g}"), 9)},
    )


def needs_memory(run: Figures) -> Finding | None:
    if not (recall := run.found.recall) or run.is_perfect:
        return None
    if not run.struggles and recall.error_alone < BLIND:  # the policy does well even without memory
        return None
    earlier = {FIRST: "the episode's first one", 1: "the one before"}.get(
        recall.lag, f"the one {recall.lag} steps before"
    )
    return finding(
        "needs_memory",
        f"The task needs memory. The latest observation leaves {recall.error_alone:.0%} of "
        f"{'the reward' if recall.of_reward else 'its own next change'} unexplained, and adding {earlier} "
        f"brings that down to {recall.error_with_earlier:.0%}.",
        "Put what is missing into the observation, or let the policy see the past",
        _way_to_remember(run, recall.lag),
    )


def _way_to_remember(run: Figures, lag: int) -> dict[str, object]:
    """The overrides that give the policy memory.

    Stacked frames are faster, if a few reach far enough back.
    """
    if "first_q" in run.settings:  # a tabular agent can use neither
        return {"agent": "ppo", "network": "lstm"}
    if lag == FIRST and run.found.takes_memory:
        return {"network": "lstm"}
    more = max(lag + 1, 3) if lag != FIRST else math.ceil(max(each.length for each in run.behaviours))
    return {"env.frame_stack": min((run.config.get("env.frame_stack") or 1) + more, 64)}
