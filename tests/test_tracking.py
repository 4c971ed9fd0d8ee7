"""The copying of folders to MLflow, apart from any training."""

import contextlib
import sqlite3

import pytest

from rlrun.runs.folder import RunFolder
from tests.commands import client


def new_folder(outputs):
    folder = RunFolder(outputs / "runs" / "a")
    with folder.creating({"name": "a", "tracking": {"uri": None, "experiment": "rlrun"}}):
        return folder


def schema(outputs):
    """Each table's columns and indexes. MLflow writes a table's constraints in no fixed order."""
    with contextlib.closing(sqlite3.connect(outputs / "mlflow.db")) as store:
        names = store.execute("SELECT type, name FROM sqlite_master WHERE sql NOT NULL").fetchall()
        return {name: store.execute(f"PRAGMA {kind}_info({name})").fetchall() for kind, name in names}


@pytest.mark.slow
def test_a_copied_store_is_like_one_that_mlflow_builds(tmp_path):
    from rlrun.tracking.blank import create_store

    copied, built = tmp_path / "copied", tmp_path / "built"
    copied.mkdir()
    create_store(copied / "mlflow.db")
    before = schema(copied)  # and before MLflow has seen it
    defaults = [
        [
            (each.experiment_id, each.name, each.artifact_location)
            for each in client(home).search_experiments()
        ]
        for home in (copied, built)
    ]
    assert defaults[0] == defaults[1] != [] and before == schema(built)


@pytest.mark.slow
def test_a_store_is_built_where_no_blank_one_can_be_kept(tmp_path, monkeypatch):
    from rlrun.tracking import blank, sync

    (tmp_path / "file").touch()
    monkeypatch.setattr(blank, "BLANK", tmp_path / "file" / "blank.db")
    sync.Sync(folder := new_folder(tmp_path)).finish()
    assert client(tmp_path).get_run(folder.run_id).info.run_name == "a"


def test_a_table_that_is_cut_back_between_two_syncs_loses_no_point_and_repeats_none(tmp_path):
    from rlrun.tracking.sync import Sync

    sync = Sync(folder := new_folder(tmp_path))
    folder.log(1, {"loss": 1})
    sizes = folder.table_sizes()
    folder.log(3, {"loss": 3})
    sync.send_news()
    folder.rewind(sizes)
    for step in 2, 3, 4:
        folder.log(step, {"loss": step})
    sync.finish()
    points = client(tmp_path).get_metric_history(folder.run_id, "loss")
    assert sorted((point.step, point.value) for point in points) == [(1, 1), (2, 2), (3, 3), (4, 4)]
