"""Every kind of finding about a run, worst first."""

from collections.abc import Callable, Sequence
from typing import Any

from rlrun.diagnosis.figures import Figures
from rlrun.diagnosis.finding import FOLLOWS, Finding, finding
from rlrun.diagnosis.of_learning import (
    collapse,
    impossible_values,
    rate_too_large,
    rate_too_small,
    still_improving,
    warm_up,
)
from rlrun.diagnosis.of_the_data import data_out_of_bounds, data_without_reward, strays, worse_than_the_data
from rlrun.diagnosis.of_the_policy import (
    ends_episodes,
    greedy_is_worse,
    no_better_than_random,
    same_action,
    stuck_at_bound,
)
from rlrun.diagnosis.of_the_task import (
    constant_observation,
    needs_memory,
    no_reward,
    reward_ignores_action,
    short_horizon,
    unscaled,
)
from rlrun.redaction import redacted

Kind = Callable[[Figures], Finding | None]

# A cause comes before its effects: no setting can fix a task that teaches nothing, and an agent that does not
# learn at all reveals little about its task.
CAUSES: tuple[Kind, ...] = (
    data_out_of_bounds,
    data_without_reward,
    no_reward,
    reward_ignores_action,
    warm_up,
    rate_too_large,
    rate_too_small,
    ends_episodes,
    unscaled,
    impossible_values,
    greedy_is_worse,
    constant_observation,
    short_horizon,
    needs_memory,
    strays,
)
SYMPTOMS: tuple[Kind, ...] = (
    worse_than_the_data,
    collapse,
    stuck_at_bound,
    same_action,
    no_better_than_random,
)
ALL = (*CAUSES, *SYMPTOMS, still_improving)
# The serious findings that can show before a run ends.
EARLY = (
    data_out_of_bounds,
    data_without_reward,
    no_reward,
    reward_ignores_action,
    rate_too_large,
    rate_too_small,
    impossible_values,
)
# If a kind in NO_LEARNING is found, those in NEED_LEARNING are skipped, since they would blame chance.
NO_LEARNING = (warm_up, rate_too_large, rate_too_small)
NEED_LEARNING = (rate_too_small, ends_episodes, greedy_is_worse, short_horizon)
NEED_PLAYING = (no_reward, reward_ignores_action, ends_episodes)
HARMLESS = "still_improving"
# The kinds that are usually fixed by changing the environment's code, or the data.
IN_THE_ENVIRONMENT = ("data_out_of_bounds", "no_reward", "reward_ignores_action", "constant_observation")


def findings_in(run: Figures, kinds: Sequence[Kind] = ALL) -> list[dict[str, Any]]:
    """A run's findings, as they are stored and printed. An agent that does not learn has none."""
    if not (run.found.learns and run.steps):
        return []
    found: dict[Kind, Finding] = {}
    for kind in kinds:
        is_skipped = (kind in NEED_LEARNING and found.keys() & NO_LEARNING) or (
            kind in NEED_PLAYING and run.found.is_offline
        )
        if not is_skipped and (each := kind(run)):
            found[kind] = each
    # A poor policy that is still improving needs only a larger budget.
    if still_improving in found and found.keys() <= {still_improving, greedy_is_worse, *SYMPTOMS}:
        found = {still_improving: found.pop(still_improving)} | found
    ordered = list(found)
    for kind in ordered[1:]:
        if kind in SYMPTOMS:
            found[kind] = finding(found[kind].kind, found[kind].message, FOLLOWS, found[ordered[0]].overrides)
    return redacted([_without_episode_limit(each, run)._asdict() for each in found.values()])


def _without_episode_limit(found: Finding, run: Figures) -> Finding:
    """Adds `train.episodes=null` to advice for more steps, if `train.episodes` would end the run first."""
    if not (
        run.config["train.episodes"] and any(word.startswith("train.steps=") for word in found.overrides)
    ):
        return found
    word = "train.episodes=null"
    return found._replace(advice=f"{found.advice} {word}", overrides=[*found.overrides, word])
