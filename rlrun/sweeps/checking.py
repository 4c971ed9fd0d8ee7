"""The findings of a stored run, or of a sweep and each of its settings. No stored class is imported."""

import functools
from typing import Any

from rlrun.diagnosis.figures import figures_of
from rlrun.diagnosis.finding import by_kind
from rlrun.diagnosis.kinds import findings_in
from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.scores import is_estimate
from rlrun.sweeps.findings import Findings, findings_of
from rlrun.sweeps.job_spec import job_folder
from rlrun.sweeps.plan import status_of
from rlrun.sweeps.population import load_plan


def check_stored(folder: RunFolder) -> dict[str, Any]:
    info = folder.info()
    facts = {"name": info["name"], "run_dir": str(folder.path), "status": folder.status()}
    facts |= {"error": info["error"]} if info.get("error") else {}
    return redacted(facts | (_of_sweep(folder) if folder.is_sweep else _of_run(folder)))


def _of_run(folder: RunFolder) -> dict[str, Any]:
    figures = figures_of(folder)
    return {
        "steps": figures.steps,
        "return_mean": (score := figures.result.get("eval", {})).get("return_mean"),
        **({"estimate": score} if is_estimate(score) else {}),
        "random_return": figures.result.get("random_return"),
        "random_episodes": figures.result.get("random_episodes", 0),
        "findings": findings_in(figures),
    }


def _of_sweep(folder: RunFolder) -> dict[str, Any]:
    plan, checked = load_plan(folder), functools.cache(lambda path: _of_run(RunFolder(path)))

    def of_run(run: RunFolder) -> Findings:
        return list(checked(run.path)["findings"]) if run.exists else []

    names, settings = plan.environments(), []
    for trial, jobs in plan.by_trial("search").items():
        runs = [run for job in jobs if (run := job_folder(folder, job.number)).exists]
        found = by_kind(each for run in runs for each in of_run(run))
        floors = [floor for run in runs if (floor := checked(run.path)["random_return"]) is not None]
        settings.append(
            {
                "setting": plan.setting(trial),
                **({"environment": names[trial]} if names[trial] else {}),
                "status": status_of(jobs),
                "seeds": len(runs),
                "random_return": floors[0] if floors else None,
                "findings": [each | {"seeds": seeds} for each, seeds in found],
            }
        )
    floors = [each["random_return"] for each in settings if each["random_return"] is not None]
    return {
        "random_return": floors[0] if len(set(floors)) == 1 else None,
        "findings": findings_of(folder, plan, of_run),
        "settings": settings,
    }
