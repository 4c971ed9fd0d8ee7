"""What a finished sweep has found: its ranking, its winner, and a preset of the winning values."""

import csv
import itertools
from pathlib import Path
from typing import Any

import yaml

from rlrun.config.as_typed import settings_in, words_for
from rlrun.config.layers import changed
from rlrun.config.library import Library
from rlrun.errors import UserError
from rlrun.platforms import command_line
from rlrun.redaction import redacted
from rlrun.runs.folder import RunFolder
from rlrun.sweeps import ancestry
from rlrun.sweeps.job_spec import job_folder
from rlrun.sweeps.plan import STAGES, Plan, status_of
from rlrun.sweeps.population import Population
from rlrun.training import named
from rlrun.training.building.compose import compose_job
from rlrun.training.building.kinds import WINNER
from rlrun.training.building.presets import preset_names
from rlrun.training.building.sections import env_label
from rlrun.training.run import with_places

Winner = dict[str, Any]

TUNED = (
    "train.steps",
    "train.changes",
    "train.episodes",
    "eval.every",
    "eval.selection_episodes",
    "eval.selection_steps",
)
SECTIONS = ("env.", "agent.", "network.", "schedule.", "explore.")
IDENTITY = (
    "env.id",
    "env.factory",
    "env.game",
    "env.obs",
)  # these keys choose a preset, so a preset cannot set them


def as_text(cell: Any) -> Any:
    """Keeps a spreadsheet from taking text for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def ranking(plan: Plan) -> list[dict[str, Any]]:
    """Each environment's trials, best first."""
    means = {stage: plan.means(stage) for stage in STAGES}
    groups, names = plan.by_trial("search"), plan.environments()
    places = {name: place for place, name in enumerate(dict.fromkeys(names.values()))}
    order = sorted(
        dict.fromkeys([*means["confirm"], *means["search"], *groups]), key=lambda trial: places[names[trial]]
    )
    return [
        {
            "trial": trial,
            "setting": redacted(plan.setting(trial)),
            **({"environment": names[trial]} if any(places) else {}),
            "status": status_of(groups[trial]),
            **{stage: means[stage].get(trial) for stage in STAGES},
        }
        for trial in order
    ]


def write_ranking(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["rank", *rows[0]])
        writer.writeheader()
        for _, group in itertools.groupby(rows, lambda row: row.get("environment")):
            for rank, row in enumerate(group, 1):
                cells = {"rank": rank} | row | {"setting": " ".join(row["setting"])}
                writer.writerow({key: as_text(cell) for key, cell in cells.items()})


def winners(folder: RunFolder, plan: Plan, library: Library) -> tuple[Winner | None, dict[str, Winner]]:
    """Returns the overall winner and each environment's winner.

    Across environments, the overall winner is only the one with the highest score.
    """
    if (first := plan.winner()) is None:
        return None, {}
    presets: list[Path] = []
    trials = sorted(plan.winners().values(), key=lambda trial: trial != first)
    described = {trial: _winner(folder, plan, library, trial, presets) for trial in trials}
    only = env_label(folder.run_named(described[first]["folder"]).config()["env"])
    return described[first], {name or only: described[trial] for name, trial in plan.winners().items()}


def _winner(folder: RunFolder, plan: Plan, library: Library, trial: int, presets: list[Path]) -> Winner:
    stage = next(stage for stage in reversed(STAGES) if trial in plan.means(stage))
    jobs, sign = plan.by_trial(stage)[trial], plan.space.settings.sign
    job = max(jobs, key=lambda job: sign * (job.value or 0))
    overrides, run = redacted(plan.overrides(job)), job_folder(folder, job.number)
    words = named.repeatable(overrides, run, run.config(), run.info().get("kept", {}))
    return {
        "overrides": overrides,
        "command": command_line(["rlrun", "train", *words, *library.flags]),
        "setting": redacted(plan.setting(trial)),
        "score": plan.means(stage)[trial],
        "scores": [job.value for job in jobs],
        "held_out": stage == "score",
        "folder": run.path.name,
        "preset": _write_preset(folder, run.config(), library, presets).relative_to(folder.path).as_posix(),
        **({"schedule": ancestry.schedule(plan, trial)} if isinstance(plan, Population) else {}),
    }


def _write_preset(folder: RunFolder, config: dict[str, Any], library: Library, written: list[Path]) -> Path:
    """Writes a preset of every value in which the winner differs from the defaults.

    The file so replaces any preset that the winner had. Two environments' presets can have the same name, and
    the later one then goes into a folder of its own.
    """
    values = dict(settings_in(config))
    identity = words_for({key: values[key] for key in IDENTITY if values.get(key)})
    pair = [f"agent={values['agent.name']}", f"env={values['env.name']}"]
    try:
        plain = compose_job([*pair, *identity, "~preset", "auto_defaults=false"], library, {}).values
    except UserError:  # the pair goes together only with some of the winner's settings
        plain = library.values([*pair, *identity])
    defaults = dict(settings_in(plain))
    tuned = {
        key: value
        for key, value in values.items()
        if key.startswith(TUNED + SECTIONS) and key != "network.name"
    }
    differences = {
        key: value for key, value in tuned.items() if key not in defaults or defaults[key] != value
    }
    if any(key.startswith("explore.") for key in differences):  # a preset names the rule that it tunes
        differences["explore.name"] = values["explore.name"]
    if cell := values.get("network.memory.cell"):  # a preset names a network with memory by its cell
        differences.pop("network.memory.cell", None)
        differences["network.name"] = cell
    name = f"{preset_names(config, values['agent.name'])[0]}.yaml"
    namesakes = sum(each.name == name for each in written)
    written.append(path := folder.path / f"conf{f'-{namesakes + 1}' * bool(namesakes)}" / "preset" / name)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = yaml.safe_dump(redacted(changed({}, differences)), sort_keys=False, allow_unicode=True)
    path.write_text(f"# {WINNER} {folder.path.name}.\n{text}", encoding="utf-8")
    return path


def with_runs(result: dict[str, Any], folder: RunFolder, plan: Plan) -> dict[str, Any]:
    """A sweep's stored result, with each job's own result added and paths as they are now."""
    runs = []
    for job in plan.jobs:
        run = job_folder(folder, job.number)
        facts = {
            "overrides": plan.overrides(job),
            "status": job.status,
            "trial": job.trial,
            "stage": job.stage,
        }
        if job.status == "finished":
            facts = with_places(run.info().get("result") or {}, run) | facts
        elif run.exists:
            facts = {
                "run_id": run.run_id,
                "run_dir": str(run.path),
                "steps": run.info().get("steps", 0),
            } | facts
        runs.append(facts | ({"error": job.error} if job.error else {}))

    def placed(winner: Winner) -> Winner:
        return winner | {"preset": str(folder.path / winner["preset"])}

    return {
        "sweep_id": folder.run_id,
        "sweep_dir": str(folder.path),
        **result,
        "best": result["best"] and placed(result["best"]),
        "best_by_environment": {name: placed(each) for name, each in result["best_by_environment"].items()},
        "runs": runs,
    }
