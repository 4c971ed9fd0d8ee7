"""What a ranking shows, how sure that is, and what to beware of, in words."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rlrun.labels import as_typed
from rlrun.reports import stats
from rlrun.reports.ranking import Ranking, Setting
from rlrun.reports.records import Sweep
from rlrun.reports.stats import ENOUGH_SEEDS
from rlrun.runs.fields import is_tie
from rlrun.training.building.tasks import differing_keys
from rlrun.wording import counted, some


class Remark(NamedTuple):
    """A verdict or a caution."""

    kind: str
    title: str
    text: str


class Winner(NamedTuple):
    sweep: Sweep
    environment: str  # as the sweep named it
    best: dict[str, Any]
    setting: Setting | None
    disagreement: str  # why the ranking does not have it first, if it does not

    @property
    def is_tie(self) -> bool:
        return is_tie(self.sweep.findings, self.environment)

    @property
    def words(self) -> list[str]:
        return self.setting.words if self.setting else self.best["setting"]

    @property
    def command_score(self) -> float:
        """The score of the winner's best run, which is the one that its command repeats."""
        scores = [score for score in self.best["scores"] if score is not None]
        return max(scores, key=lambda score: self.sweep.objective.sign * score)


def against_leader(leader: Setting, other: Setting) -> str:
    if not (leader.has_enough_seeds and other.has_enough_seeds):
        return "too few seeds"
    evidence = leader.evidence_against(other), other.evidence_against(leader)
    if min(map(len, evidence)) < ENOUGH_SEEDS:  # two references, with too few values of this score
        return "not tested"
    return "behind" if stats.clearly_above(*evidence) else "too close"


def verdict(ranking: Ranking) -> Remark:
    if not ranking.settings:
        return Remark("empty", "Nothing to rank", "No run here has finished with a score.")
    leader, *others = ranking.settings
    if not others:
        return Remark("alone", "One setting", "There is no other to compare it with.")
    if len(ranking.by_task) > 1:
        text = "These settings ran on different environments, so each environment has a ranking of its own."
        return Remark("incomparable", "Not comparable", text)
    standings = {other: against_leader(leader, other) for other in others}
    close = [other for other in others if standings[other] not in ("behind", "not tested")]
    if not close and (untested := [other for other in others if standings[other] == "not tested"]):
        text = (
            f"#1's lead over {_ranks(untested)} is not tested, since they learn nothing and their runs store"
        )
        text += " too few values of this score."
        return Remark(
            "close", "Not tested", text + " It is clearly ahead of the rest." * (untested != others)
        )
    rival = (close or others)[0]
    chance = leader.chance_of_beating(rival)
    pairs = counted(len(leader.runs) * len(rival.runs), "pair")
    text = f"#1 beats #{rival.rank} in {chance:.0%} of {pairs} of their runs"
    if leader.is_reference and rival.is_reference:
        chance = stats.chance_above(leader.evidence_against(rival), rival.evidence_against(leader))
        text = f"#1 beats #{rival.rank} in {chance:.0%} of all pairs of their episodes"
    if not close:
        return Remark("clear", "A clear lead", f"{text}, and its lead over every setting is beyond chance.")
    if standings[rival] == "too few seeds":
        who = f"#{rival.rank}" if leader.is_reference else "#1" if rival.is_reference else "each"
        text += f", but it takes {ENOUGH_SEEDS} seeds of {who} to tell a lead from luck."
        return Remark("few_seeds", "Too few seeds to tell", text)
    text += f", which chance could explain. It is not clearly ahead of {_ranks(close)}."
    return Remark("close", "Too close to call", text)


def winners(ranking: Ranking, environments: dict[str, Ranking]) -> list[Winner]:
    """Each sweep's winner in each environment, held against the ranking of that environment."""
    found = []
    for sweep in ranking.records.sweeps:
        for name, best in sweep.best_by_environment.items():
            own = next((each for each in environments.values() if best["folder"] in each.setting_of), ranking)
            setting = own.setting_of.get(best["folder"])
            found.append(Winner(sweep, name, best, setting, _disagreement(own, sweep, setting)))
    return found


def _disagreement(ranking: Ranking, sweep: Sweep, setting: Setting | None) -> str:
    if setting and not setting.rank and any(run.status == "no score" for run in setting.apart):
        return f"The sweep's winner is not in the ranking, since it has no {ranking.records.objective.key}."
    if not setting or not setting.rank:
        return "The sweep's winner is not in the ranking: its runs have changed or gone since."
    if setting.rank == 1:
        return ""
    place = f"The sweep's winner is #{setting.rank} in the ranking."
    if sweep.objective != ranking.records.objective and ranking.records.one_sweep:
        return f"{place} The sweep chose by {sweep.objective.key}, and this report by another score."
    if not ranking.records.one_sweep:
        return f"{place} The sweep chose among its own settings, by their mean {sweep.objective.key}."
    if setting.iqm == ranking.settings[0].iqm:
        return f"{place} It ties with #1."
    if sweep.plan.means("confirm"):
        return (
            f"{place} The sweep chose among its leaders by their mean on fresh seeds alone."
            " The ranking goes by the interquartile mean, and also counts the search's own seeds,"
            " on which the leaders may have been lucky."
        )
    return (
        f"{place} The sweep chose by the mean, among settings that finished on every seed."
        " The ranking goes by the interquartile mean of the seeds that finished."
    )


def cautions(ranking: Ranking, environments: dict[str, Ranking]) -> Iterator[Remark]:
    settings = ranking.settings
    if keys := differing_keys([each[0].task for each in ranking.by_task]):
        names = {setting.environment for setting in settings}
        what = f"The runs are on {some(sorted(names))}" if len(names) > 1 else f"They differ in {some(keys)}"
        yield Remark(
            "environments", "Different environments", f"{what}, so their scores are not on one scale."
        )
    if budgets := _unlike(environments, "train.steps"):
        text = f"train.steps is {some(budgets)}. A setting may lead only because it trained for longer."
        yield Remark("budgets", "Different budgets", text)
    if presets := _unlike(environments, "preset"):
        text = f"The preset is {some(presets)}. A setting may lead only because it was tuned better."
        yield Remark("presets", "Different presets", text)
    learners = [setting for setting in settings if not setting.is_reference]
    if few := [setting for setting in learners if not setting.has_enough_seeds]:
        noun = "setting" if len(learners) == len(settings) else "learner"
        who = f"Every {noun} has" if few == learners else f"{len(few)} of {len(learners)} {noun}s have"
        text = f"{who} fewer than {ENOUGH_SEEDS} seeds. Intervals from so few look surer than they are."
        yield Remark("few_seeds", "Too few seeds", text)
    if repeated := [each for each in learners if any(run.status == "repeated" for run in each.apart)]:
        text = (
            f"A seed of {_labels(repeated)} was run again. "
            "A repeat is not independent evidence, so only the first run counts."
        )
        yield Remark("repeated_seeds", "The same seed twice", text)
    if survivors := [setting for setting in settings if _lost_seeds(setting)]:
        text = f"Some seeds of {_labels(survivors)} gave no score. Ranking by the rest may flatter them."
        yield Remark("lost_seeds", "Lost seeds", text)
    unranked = [each for each in dict.fromkeys(ranking.setting_of.values()) if not each.runs]
    if unscored := [each for each in unranked if any(run.status == "no score" for run in each.apart)]:
        key = ranking.records.objective.key
        text = f"No run of {_labels(unscored)} has a finite {key}, so they are left out."
        yield Remark("no_score", "Settings without a score", text)
    for sweep in ranking.records.sweeps:
        if not sweep.concluded:
            yield Remark("unfinished_sweep", "An unfinished sweep", f"{sweep.name} has named no winner yet.")


def _lost_seeds(setting: Setting) -> set[int | None]:
    lost = {run.seed for run in setting.apart if run.status in ("failed", "no score", "pruned")}
    return lost - {run.seed for run in setting.runs}


def _unlike(environments: dict[str, Ranking], key: str) -> list[str]:
    """The key's values where settings that compete with each other differ in it."""
    groups = [_values(ranking.settings, key) for ranking in environments.values()]
    return list(dict.fromkeys(value for values in groups if len(values) > 1 for value in values))


def _values(settings: Sequence[Setting], key: str) -> list[str]:
    values = dict.fromkeys(setting.config.get(key) for setting in settings if not setting.is_reference)
    return [f"{each:,}" if stats.is_number(each) else as_typed(each or "none") for each in values]


def _ranks(settings: Sequence[Setting]) -> str:
    return some(f"#{setting.rank}" for setting in settings)


def _labels(settings: Sequence[Setting]) -> str:
    return some(dict.fromkeys(setting.label for setting in settings))
