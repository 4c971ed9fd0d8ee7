"""The learning curves that a report shows."""

from rlrun.reports import stats
from rlrun.reports.objective import BEST, LAST, RETURNS, TRAINING_CURVE, Objective
from rlrun.reports.ranking import Ranking, Setting
from rlrun.scores import ESTIMATE_METRICS

MOST_CURVES = 48
LABELS = {
    "eval/return_mean": "evaluation return",
    TRAINING_CURVE: "training return",
    BEST: "best checkpoint's return",
    LAST: "last checkpoint's return",
    **{f"{stage}/{name}": name.replace("_", " ") for stage in ("eval", "final") for name in ESTIMATE_METRICS},
}


def bands_of(ranking: Ranking) -> tuple[str, dict[Setting, stats.Band]]:
    """The metric that the curves show, and its band over seeds for each of the first settings."""
    settings, key = (
        sorted(ranking.settings, key=lambda each: each.place)[:MOST_CURVES],
        ranking.records.objective.curve_key,
    )
    runs = [run for setting in settings for run in setting.runs if run.learns]
    if all(len(run.curves[key]) < 2 for run in runs) and any(run.curves[TRAINING_CURVE] for run in runs):
        key = TRAINING_CURVE  # as after eval.every=0

    def band(setting: Setting) -> stats.Band | None:
        if setting.is_reference and ranking.records.objective.is_return:
            return stats.band([[(0, run.score)] for run in setting.runs])
        return stats.band([run.curves[key] for run in setting.runs])

    return key, {each: found for each in settings if (found := band(each))}


def floor_under(key: str, ranking: Ranking) -> float | None:
    """Random play's return, if the curves of this metric are returns."""
    return ranking.random_return if key in RETURNS else None


def axis_label(key: str, objective: Objective) -> str:
    """A metric in plain words, with the reader's name for it if it measures what the score does."""
    name = Objective(key).name
    if title := objective.title * (name == objective.name):
        return title
    group = {"eval": "evaluation", "final": "best checkpoint's", "last": "last checkpoint's"}.get(
        key.partition("/")[0]
    )
    return LABELS.get(key) or (f"{group} {name}" if group else key)
