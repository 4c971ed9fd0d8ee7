"""Compares runs and sweeps over their seeds and environments: as a page, a figure or a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlrun.errors import UserError
from rlrun.reports.files import free_path, may_replace
from rlrun.reports.question import Question
from rlrun.runs.find import all_runs, find_folder
from rlrun.runs.folder import RunFolder, shown

KINDS = (".html", ".htm", ".pdf", ".png", ".tex", ".md")
USUAL = "report.html"


def report_on(
    names: Sequence[str], outputs: Path, files: Sequence[Path], where: Sequence[str], question: Question
) -> dict[str, Any]:
    """Writes a report on the RUNs in `names`, or with none on all that are in `outputs`."""
    paths = [path.expanduser().absolute() for path in files or [Path(USUAL)]]
    paths = [free_path(path) if path.name == USUAL else path for path in paths]
    for path in paths:
        if path.suffix.lower() not in KINDS or path.is_dir():
            raise UserError(
                f"--out {path.name} should be a file that ends in .html, .pdf, .png, .tex or .md."
            )
        if not may_replace(path):
            raise UserError(
                f"--out {shown(path)} is a file of yours, and no earlier report. Choose another name."
            )
    folders = [find_folder(name, outputs) for name in names] or all_runs(outputs)
    if not folders:
        raise UserError(
            f"There are no runs in {outputs}. Start one with `rlrun train`, or add output_dir=PATH."
        )

    from rlrun.reports.writing import write_report  # only now, since plotting takes a second to import

    return write_report(folders, paths, where, question)


def sweep_report(folder: RunFolder) -> None:
    report_on([str(folder.path)], folder.outputs, [folder.path / "report.html"], (), Question())
