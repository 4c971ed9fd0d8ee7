"""The findings that a report's sweeps and runs have stored."""

from typing import Any

from rlrun.diagnosis.finding import by_kind
from rlrun.diagnosis.kinds import ALL
from rlrun.reports.ranking import Ranking
from rlrun.reports.records import Sweep
from rlrun.reports.study import Study

ORDER = {kind.__name__: place for place, kind in enumerate(ALL)}


def _place(sweep: Sweep, finding: dict[str, Any], study: Study) -> str:
    """The environment of a sweep's finding, under the name that the report has for it."""
    if (name := finding.get("environment")) is None:
        return ""
    return f" in {study.environment_of(sweep.best_by_environment.get(name, {}).get('folder', '')) or name}"


def of_report(ranking: Ranking, study: Study) -> list[dict[str, Any]]:
    """The sweeps' findings, and then each setting's, worst first. A setting's seeds give each kind once."""
    of_sweeps = [
        each | {"of": sweep.name + _place(sweep, each, study), "seeds": None}
        for sweep in ranking.records.sweeps
        for each in sweep.findings
    ]
    by_setting: list[list[dict[str, Any]]] = []
    for name, own in study.environments.items():
        for setting in own.settings:
            found = by_kind(each for run in setting.runs for each in run.findings)
            label = setting.label + f" in {name}" * (len(study.environments) > 1)
            runs = len(setting.runs)
            by_setting.append([each | {"of": label, "seeds": [seeds, runs]} for each, seeds in found])
    worst_first = sorted(filter(None, by_setting), key=lambda found: ORDER.get(found[0]["kind"], 0))
    return of_sweeps + [each for found in worst_first for each in found]
