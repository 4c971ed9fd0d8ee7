"""Finds the methods that a reader means by a label, and gives them the names and the order of `--labels`."""

from collections.abc import Collection, Sequence

from rlrun.errors import UserError
from rlrun.reports.methods import Method
from rlrun.runs.where import conditions, facts_of
from rlrun.wording import some

MOST_LISTED = 12  # labels in a message


def matching(label: str, methods: Sequence[Method]) -> list[Method]:
    """The method with exactly this label, or else all those of which each of its words is true."""
    exact = [each for each in methods if each.name in (label, label.removeprefix("agent="))]
    return exact or [
        each for each in methods if label and all(_is_true(word, each) for word in label.split())
    ]


def _is_true(word: str, method: Method) -> bool:
    """A word is true of a method if its label has it, or if it is a KEY=VALUE that `--where` would match."""
    if word in method.name.split():
        return True
    (condition,) = conditions([word if "=" in word[1:] and word[0] != "=" else f"agent={word}"])
    runs = [run for setting in method.settings.values() for run in setting.runs]
    return all(condition.holds_for(facts_of(run.config, run.tags)) for run in runs)


def _detail(label: str) -> tuple[int, int]:
    """How narrow a label is. That goes by its words alone, so that `--where` changes no method's name."""
    words = label.split()
    return sum("=" in word.removeprefix("agent=") for word in words), len(words)


def give_names(labels: dict[str, str], methods: Sequence[Method]) -> dict[Method, str]:
    """Renames the methods that `labels` match, and returns the label that each took.

    Where two labels match a method, the narrower wins, so that an ablation need not repeat its parent.
    """
    found = {label: matching(label, methods) for label in labels}
    taken: dict[Method, str] = {}
    for method in methods:
        fitting = sorted((label for label in labels if method in found[label]), key=_detail, reverse=True)
        if len(fitting) > 1 and _detail(fitting[0]) == _detail(fitting[1]):
            raise UserError(
                f"In --labels, '{fitting[0]}' and '{fitting[1]}' both match the method '{method.name}'. "
                f"Take one out, or add a line for '{fitting[0]} {fitting[1]}'."
            )
        if fitting:
            taken[method] = fitting[0]
    names = {}
    for method, label in taken.items():
        # Methods that share a label keep the words that tell them apart, since they are never pooled.
        sharing = [other.name.split() for other in taken if taken[other] == label]
        own = [
            word
            for word in method.name.split()
            if "=" not in word or not all(word in other for other in sharing)
        ]
        own = (
            [word for word in own if word not in label.removeprefix("agent=").split()]
            if len(sharing) > 1
            else []
        )
        if labels[label]:
            names[method] = " ".join([labels[label], *own])
    _refuse_namesakes([names.get(method, method.name) for method in methods], "methods")
    for method, name in names.items():
        method.name = name
        for setting in method.settings.values():
            setting.name = name
    return taken


def environment_names(labels: dict[str, str], environments: Collection[str]) -> dict[str, str]:
    """Each environment's name by its default one, in the order of `labels`."""
    ordered = dict.fromkeys([*(label for label in labels if label in environments), *environments])
    names = {each: labels.get(each) or each for each in ordered}
    _refuse_namesakes(list(names.values()), "environments")
    return names


def _refuse_namesakes(names: list[str], what: str) -> None:
    for name in names:
        if names.count(name) > 1:
            raise UserError(f"--labels gives two {what} the name {name}. Give each a name of its own.")


def the_baseline(label: str, methods: Sequence[Method]) -> Method:
    found = matching(label, methods)
    if len(found) != 1:
        problem = "matches several methods" if found else "matches no method"
        choices = (
            f"Give one of these labels: {listed(found or methods)}." if methods else "No run has a score."
        )
        raise UserError(f"--baseline {label} {problem}. {choices}")
    return found[0]


def listed(methods: Sequence[Method]) -> str:
    return some([f"'{method.name}'" for method in methods], MOST_LISTED)
