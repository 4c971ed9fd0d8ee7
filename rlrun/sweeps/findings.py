"""Gathers the figures from which a sweep's findings are drawn."""

import contextlib
import math
import re
from collections.abc import Callable
from typing import Any

from rlrun.config.overrides import key_of
from rlrun.diagnosis.of_a_sweep import Range, SweepFigures, Tried, sweep_findings
from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.sweeps.job_spec import job_folder
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.population import Population
from rlrun.sweeps.space import Axis
from rlrun.training.building.tasks import is_task_key

Findings = list[dict[str, Any]]
TUNED = ("agent.", "network.", "schedule.", "explore.", "selfplay.", "env.num_envs", "env.frame_stack")
SHARES = r".*\.(gamma|gae_lambda|tau|momentum|alpha|beta|dropout|latest_share|epsilon\.(start|end))"


def stored_findings(run: RunFolder) -> Findings:
    return list((run.info().get("result") or {}).get("findings", ()))


def findings_of(folder: RunFolder, plan: Plan, of_run: Callable[[RunFolder], Findings]) -> Findings:
    """The sweep's findings in each environment. With several environments, each finding names its own."""
    names, jobs, means = plan.environments(), plan.by_trial("search"), plan.means("search")
    ranges = {key_of(axis.key): span for axis in plan.space.axes if (span := _range_of(axis, plan))}
    found: Findings = []
    for name, winner in plan.winners().items():
        trials = sorted((trial for trial in means if names[trial] == name), key=lambda each: each != winner)
        distinct: dict[str, int] = {}  # a search over choices may try one setting twice
        for trial in trials:
            distinct.setdefault(str(plan.setting(trial)), trial)
        settings = [
            Tried(
                _numbers(plan.setting(trial)),
                means[trial],
                [of_run(job_folder(folder, job.number)) for job in jobs[trial]],
            )
            for trial in distinct.values()
        ]
        run = job_folder(folder, jobs[winner][0].number)
        facts = run.config()["train"]["steps"], (run.info().get("result") or {}).get("random_return")
        figures = SweepFigures(settings, ranges, plan.space.settings.objective, *facts)
        found += [each | ({"environment": name} if name else {}) for each in sweep_findings(figures)]
    return redacted(found)


def _numbers(words: list[str]) -> dict[str, float]:
    values = {key_of(word): _number(word.partition("=")[2]) for word in words}
    return {key: value for key, value in values.items() if value is not None}


def _number(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return None


def _range_of(axis: Axis, plan: Plan) -> Range | None:
    """The range of an axis that tunes a number over three values or more, or else None.

    A population has no fixed range, since its members change their own values.
    """
    key, listed = key_of(axis.key), [_number(choice) for choice in axis.choices]
    values = [value for value in listed if value is not None] if listed else [axis.low, axis.high]
    if not key.startswith(TUNED) or is_task_key(key) or isinstance(plan, Population):
        return None
    if listed and (len(values) < max(len(listed), 3) or not all(map(math.isfinite, values))):
        return None
    low, high, is_share = min(values), max(values), re.fullmatch(SHARES, key)
    is_log = axis.log or (bool(listed) and low > 0 and high >= 4 * low)
    least = -math.inf if low < 0 else 1 if isinstance(low, int) and low > 0 else 0
    return Range(low, high, is_log, bool(listed), least, 1 if is_share else math.inf)
