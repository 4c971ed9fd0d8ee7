"""A report's runs as a study: a ranking for each environment, and each method's scores across them."""

from dataclasses import dataclass, replace

from rlrun.reports import naming
from rlrun.reports.methods import Method, methods_of
from rlrun.reports.objective import Objective
from rlrun.reports.question import Question
from rlrun.reports.ranking import Ranking, Setting, rank, shorten
from rlrun.reports.scales import Scale, scale_of
from rlrun.training.building.tasks import distinct_names
from rlrun.wording import some

MOST_PLOTTED = 8  # methods: as many as there are colours


@dataclass
class Study:
    environments: dict[str, Ranking]
    methods: list[Method]  # in the order of `--labels`, and otherwise best first
    scales: dict[str, Scale]  # by environment. There are none unless methods are aggregated.
    baseline: Method | None
    warnings: list[str]  # about options that had no effect

    @property
    def aggregated(self) -> list[Method]:
        """The methods that have a score on every environment, best first."""
        return sorted((method for method in self.methods if method.normalised), key=lambda each: each.rank)

    @property
    def plotted(self) -> list[Method]:
        """The methods that have a colour, in the legend's order."""
        return [method for method in self.methods if method.place <= MOST_PLOTTED]

    def method_of(self, setting: Setting) -> Method:
        return next(method for method in self.methods if setting in method.settings.values())

    def environment_of(self, folder: str) -> str | None:
        return next((name for name, each in self.environments.items() if folder in each.setting_of), None)


def study_of(ranking: Ranking, question: Question) -> Study:
    by_default_name = _by_environment(ranking)
    shorten([each for own in [ranking, *by_default_name.values()] for each in own.setting_of.values()])
    names = naming.environment_names(question.labels, by_default_name)
    environments = {name: by_default_name[default] for default, name in names.items()}
    methods, scales = methods_of(environments), {}
    complete = [method for method in methods if len(method.settings) == len(environments)]
    if len(environments) > 1 and len(complete) >= (1 if question.scale == "given" else 2):
        for default, name in names.items():
            scores = [score for method in complete for score in method.settings[name].scores]
            scales[name] = scale_of([default, name], environments[name], scores, question)
            for method in complete:
                method.normalised.append(scales[name].normalised(method.settings[name].scores))
    methods.sort(key=lambda method: -method.merit)
    for number, method in enumerate(methods, 1):
        method.rank = number

    # A baseline may be given by its default label or by the reader's name for it.
    baseline = None
    if question.baseline is not None and len(found := naming.matching(question.baseline, methods)) == 1:
        baseline = found[0]
    logged = {key for run in ranking.records.runs for key in run.scores}
    metrics = logged | {Objective(key).name for key in logged}
    labels = {label: name for label, name in question.labels.items() if label not in {*names, *metrics}}
    warnings = _unmatched(labels, methods, list(names))
    taken = naming.give_names(labels, methods)
    if question.baseline is not None and (not baseline or question.baseline in labels.values()):
        baseline = naming.the_baseline(question.baseline, methods)
    _order(methods, taken, list(labels), baseline)
    if question.scale and not scales:
        warnings.append("--normalise has no effect, since no methods are compared across environments.")
    _compare(ranking, environments, baseline)
    return Study(environments, methods, scales, baseline, warnings)


def _by_environment(ranking: Ranking) -> dict[str, Ranking]:
    firsts = [settings[0] for settings in ranking.by_task]
    names = distinct_names([first.environment for first in firsts], [first.task for first in firsts])
    if len(names) == 1:
        return {names[0]: ranking}
    return {
        name: rank(
            replace(
                ranking.records,
                runs=[run for run in ranking.records.runs if ranking.setting_of.get(run.folder) in settings],
            )
        )
        for name, settings in zip(names, map(set, ranking.by_task), strict=True)
    }


def _unmatched(labels: dict[str, str], methods: list[Method], environments: list[str]) -> list[str]:
    """A warning of labels that match nothing. That is no error, since one file may serve many reports."""
    unmatched = [f"'{label}'" for label in labels if not naming.matching(label, methods)]
    if not unmatched or not methods:
        return []
    here = f"The methods are {naming.listed(methods)}, and they ran on {some(environments)}."
    return [f"Nothing here matches {some(unmatched)} in --labels. {here}"]


def _order(
    methods: list[Method], taken: dict[Method, str], labels: list[str], baseline: Method | None
) -> None:
    """Puts the methods that took a label first, in the labels' order, and gives each one colour everywhere.

    Where there are more methods than colours, the leader and the baseline still get one.
    """
    lines = {method: labels.index(taken[method]) if method in taken else len(labels) for method in methods}
    methods.sort(key=lambda method: lines[method])
    coloured = sorted(methods, key=lambda each: each.rank > 1 and each is not baseline)[:MOST_PLOTTED]
    for place, method in enumerate(sorted(methods, key=lambda each: each not in coloured), 1):
        method.place, method.line = place, lines[method]
        for setting in method.settings.values():
            setting.place, setting.line = place, method.line


def _compare(ranking: Ranking, environments: dict[str, Ranking], baseline: Method | None) -> None:
    """Gives each setting its difference from the baseline, in its own ranking and in that of all runs."""
    for name, own in environments.items():
        base = baseline.settings.get(name) if baseline else None
        for setting in own.settings:
            difference = setting.difference_from(base) if base and setting is not base else None
            for each in setting, ranking.setting_of[setting.runs[0].folder]:
                each.name, each.line, each.environment_name = setting.name, setting.line, name
                each.is_baseline, each.difference = setting is base, difference
