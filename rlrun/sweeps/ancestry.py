"""A population's history: which member was copied from which, and the values that the winner trained with."""

import csv
from pathlib import Path
from typing import Any

from rlrun.config.overrides import as_changes
from rlrun.runs.folder import RunFolder
from rlrun.sweeps.job_spec import job_folder
from rlrun.sweeps.population import Member, Population


def _values(member: Member) -> dict[str, Any]:
    return as_changes([f"{key}={value}" for key, value in member.values.items()])


def members(folder: RunFolder, plan: Population) -> list[dict[str, Any]]:
    return [
        {
            "member": number,
            "ancestry": plan.lineage(number),
            "born": member.born,
            "left": member.left,
            "status": plan.jobs[number].status,
            "score": plan.jobs[number].value,
            "values": _values(member),
            "folder": job_folder(folder, number).path.name,
        }
        for number, member in enumerate(plan.members)
    ]


def schedule(plan: Population, number: int) -> list[dict[str, Any]]:
    """A member's values from each step on, each with the ancestor that had them."""
    return [
        {"step": plan.members[each].born, "member": each, "values": _values(plan.members[each])}
        for each in plan.lineage(number)
    ]


def write_ancestry(path: Path, rows: list[dict[str, Any]]) -> None:
    facts = [key for key in rows[0] if key != "values"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*facts, *rows[0]["values"]], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(
            row | row["values"] | {"ancestry": " > ".join(map(str, row["ancestry"]))} for row in rows
        )
