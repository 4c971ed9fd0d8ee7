"""Findings about recorded episodes, and about what was learned from them."""

import math

from rlrun.diagnosis.figures import Figures
from rlrun.diagnosis.finding import Finding, finding
from rlrun.wording import formatted, some

OFTEN = 0.25  # the share of steps at which a policy may stray; the log itself does at a twentieth
NOTICEABLE = 0.1  # a shortfall, as a share of the data's lead over random play, or else of its value


def data_out_of_bounds(run: Figures) -> Finding | None:
    if not (run.data and (beyond := run.data["beyond_bounds"])):
        return None
    columns = [
        "{} runs from {} to {}, in a place for {} to {}".format(
            label, *map(formatted, [*run.data["ranges"][label], *bounds])
        )
        for label, bounds in beyond.items()
    ]
    return finding(
        "data_out_of_bounds",
        f"The data does not fit the environment's observations: {some(columns)}.",
        "Check that data.columns.obs is in the environment's order, and that the values are in its units",
        [],
    )


def data_without_reward(run: Figures) -> Finding | None:
    if not (run.data and run.found.is_offline and "gamma" in run.settings):
        return None
    low, high = run.data["ranges"]["reward"]
    if low != high or (low and run.data["terminated"]):  # where the task can end, lasting is what counts
        return None
    return finding(
        "data_without_reward",
        f"Every step of the data has the reward {formatted(low)}, so no action looks better than another.",
        "Check data.columns.reward. If the episodes show what to do, copy them",
        {"agent": "bc"},
    )


def strays(run: Figures) -> Finding | None:
    if (share := run.result.get("eval", {}).get("stray", 0)) <= OFTEN:
        return None
    return finding(
        "strays",
        f"At {share:.0%} of the held-out steps, the policy does what the log never did in similar ones. "
        "The data cannot show how that turns out, so the estimate may be far off.",
        *_nearer_to_the_log(run),
    )


def worse_than_the_data(run: Figures) -> Finding | None:
    if not (run.result and run.found.is_offline and "return_mean" in run.data):
        return None
    score, floor = run.result["eval"], run.found.floor
    if "estimated_value" in score:
        own, theirs, error = score["estimated_value"], score["logged_value"], 0.0
        message = f"The policy's estimated value, {formatted(own)}, is below the log's {formatted(theirs)}."
    else:
        own, theirs = run.score, run.data["return_mean"]
        error = math.hypot(*(each["return_std"] / each["episodes"] ** 0.5 for each in (score, run.data)))
        message = f"The score, {formatted(own)}, is below the data's mean return of {formatted(theirs)}."
    if theirs - own <= max(3 * error, NOTICEABLE * abs(theirs - (floor.return_mean if floor else 0))):
        return None
    return finding("worse_than_the_data", message, *_nearer_to_the_log(run))


def _nearer_to_the_log(run: Figures) -> tuple[str, dict[str, object]]:
    for name in "alpha", "beta":
        if weight := run.settings.get(name):
            return "Keep the policy nearer to the logged actions", {f"agent.{name}": weight / 4}
    return (
        "Check that the observation holds all that the logged actions depended on. If it does, record more "
        "episodes, or train for longer",
        {"train.steps": 4 * run.config["train.steps"]},
    )
