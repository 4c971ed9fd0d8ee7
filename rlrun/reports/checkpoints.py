"""Says so where runs' best checkpoints and their last ones name different winners."""

from collections.abc import Iterator
from dataclasses import replace

from rlrun.reports.question import Question
from rlrun.reports.ranking import Ranking, Setting, rank
from rlrun.reports.records import scored
from rlrun.reports.study import Study, study_of
from rlrun.reports.verdicts import Remark


def cautions(ranking: Ranking, study: Study, question: Question) -> Iterator[Remark]:
    objective, runs = ranking.records.objective, [run for each in ranking.settings for run in each.runs]
    opposite = objective.of_the_other_checkpoint
    if not runs or not opposite or any(opposite.key not in run.scores for run in runs):
        return
    other_ranking = rank(scored(ranking.records, opposite))
    if len(other_ranking.settings) != len(ranking.settings):  # some have no finite score by the other
        return
    other = study_of(other_ranking, replace(question, baseline=None))
    changes = []
    if study.aggregated and other.aggregated:
        leader, rival = _counterpart(study.aggregated[0].settings, other), other.aggregated[0]
        is_behind = study.method_of(_counterpart(rival.settings, study)).merit < study.aggregated[0].merit
        if is_behind and other.method_of(leader).merit < rival.merit:
            changes.append(("across environments", study.aggregated[0].name, rival.name))
    for name, own in study.environments.items():
        leader, first = _counterpart({name: own.settings[0]}, other), other.environments[name].settings[0]
        # A setting that ties for first by one checkpoint and wins by the other is a winner by both.
        if leader.merit < first.merit and _counterpart({name: first}, study).merit < own.settings[0].merit:
            names = study.method_of(own.settings[0]).name, other.method_of(first).name
            changes.append((f"on {name}", *names))
    if changes:
        shown, hidden = objective.checkpoint, opposite.checkpoint
        score = hidden if objective.is_return else f"{hidden}/{objective.name}"
        each = "; ".join(f"{place}, {theirs} would lead instead of {ours}" for place, ours, theirs in changes)
        text = (
            f"This report goes by each run's {shown} checkpoint. By the {hidden} (--score {score}): {each}."
        )
        text += " The best checkpoint is chosen by return, whatever the score." * (not objective.is_return)
        yield Remark("best_and_last", "The best and the last checkpoints disagree", text)


def _counterpart(settings: dict[str, Setting], other: Study) -> Setting:
    """The first of these settings, as the other study has it."""
    name, setting = next(iter(settings.items()))
    return other.environments[name].setting_of[setting.runs[0].folder]
