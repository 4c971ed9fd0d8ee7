"""Every kind of finding about a run, worst first."""

from collections.abc import Callable, Sequence
from typing import Any

from rlrun.diagnosis.figures import Figures
from rlrun.diagnosis.finding import Finding, finding
from rlrun.diagnosis.of_learning import (
    collapse,
    impossible_values,
    rate_too_large,
    rate_too_small,
    still_improving,
    warm_up,
)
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

# A cause comes before what it causes: no setting mends a task that teaches nothing, and an agent that does
# not learn at all says little of its task.
CAUSES: tuple[Kind, ...] = (
    no_reward,
    reward_ignores_action,
    warm_up,
    rate_too_large,
    rate_too_small,
    impossible_values,
    ends_episodes,
    unscaled,
    greedy_is_worse,
    constant_observation,
    short_horizon,
    needs_memory,
    collapse,
)
SYMPTOMS: tuple[Kind, ...] = (stuck_at_bound, same_action, no_better_than_random)
ALL = (*CAUSES, *SYMPTOMS, still_improving)
# The grave ones that a run can show before its end.
EARLY = (no_reward, reward_ignores_action, rate_too_large, rate_too_small, impossible_values)
# With too little learning to go by, these would blame what chance did.
NEED_LEARNING = (rate_too_small, ends_episodes, greedy_is_worse, collapse, stuck_at_bound, same_action)
HARMLESS = "still_improving"


def findings_in(run: Figures, kinds: Sequence[Kind] = ALL) -> list[dict[str, Any]]:
    """As they are stored and printed. An agent that does not learn has none."""
    if not (run.found.learns and run.steps):
        return []
    found: dict[Kind, Finding] = {}
    for kind in kinds:
        if not (warm_up in found and kind in NEED_LEARNING) and (each := kind(run)):
            found[kind] = each
    first, *_ = *found.values(), None
    for kind in [kind for kind, each in found.items() if kind in SYMPTOMS and each is not first]:
        assert first
        found[kind] = finding(*found[kind][:2], "This may follow from the first finding", first.overrides)
    return redacted([each._asdict() for each in found.values()])
