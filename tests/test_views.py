"""What MLflow stores for its table and its charts. tests/cli/test_ui.py looks at them in a browser."""

import json
import math
import tarfile
from pathlib import Path

import pytest

from rlrun.config.layers import changed
from rlrun.runs.folder import RunFolder, write_json
from rlrun.tracking import views
from rlrun.tracking.store import store_uri
from rlrun.tracking.sweep_layout import COLOUR, SweepLayout
from tests.commands import TINY, client, mlflow_runs

FORMATS = Path(__file__).parent / "formats"


def state_of(view):
    return json.loads(json.loads(view)["state"])


def stored_view(store, run, name=views.ALL_RUNS):
    return state_of(store.get_experiment(run.info.experiment_id).tags[views.TAG + name])


def layout(tmp_path, axes, trials=(), tasks=(), task_of=()):
    folder = RunFolder(tmp_path / "sweeps" / "a")
    with folder.creating({"name": "a", "tracking": {"uri": None, "experiment": "rlrun"}}):
        axes = [{"choices": [], "low": 0, "high": 0, "log": False} | axis for axis in axes]
        settings = {"objective": views.SCORE, "direction": "maximise"}
        plan = {"space": {"axes": axes, "settings": settings}, "seeds": [0], "jobs": [], "trials": trials}
        write_json(folder.plan, plan | {"tasks": tasks, "task_of": dict(enumerate(task_of))})
    return SweepLayout(folder)


@pytest.mark.parametrize(
    ("axis", "is_logarithmic"),
    [
        ({"key": "agent.lr", "choices": ["0.001", "0.002"]}, True),
        ({"key": "agent.tau", "low": 0.01, "high": 0.02, "log": True}, True),
        ({"key": "agent.batch_size", "choices": ["16", "256"]}, True),
        ({"key": "agent.gamma", "low": 0.01, "high": 0.99}, False),
        ({"key": "agent.lr", "choices": ["0", "0.1"]}, False),
        ({"key": "network.hidden", "choices": ["[8]", "[800]"]}, False),
    ],
)
def test_which_axes_are_logarithmic(tmp_path, axis, is_logarithmic):
    assert layout(tmp_path, [axis]).chart_axes == ["log10 " * is_logarithmic + axis["key"]]


def test_environments_of_one_awkward_name_get_a_view_each_and_share_the_settings_colours(tmp_path):
    name = "it's `a` maze' or x = '"
    axes = [{"key": "+env.options.size", "choices": ["5", "8"]}, {"key": "env.obs", "choices": ["a", "b"]}]
    trials = [{"+env.options.size": size, "env.obs": obs} for size in "58" for obs in "ab"]
    tasks = [{"env.id": name, "env.options.size": size} for size in (5, 8)]
    sweep = layout(tmp_path, axes, trials, tasks, [0, 0, 1, 1])
    tags, saved = [sweep.tags_for(trial) for trial in range(4)], views.views_of_sweep(sweep, "1f").values()
    assert tags[0][COLOUR] == tags[2][COLOUR] != tags[1][COLOUR] == tags[3][COLOUR]
    assert [json.loads(view)["name"] for view in saved] == [f"a: {name} options.size={size}" for size in "58"]
    values = [state_of(view)["searchFilter"].split("'")[1::2] for view in saved]
    assert values == [[tags[trial]["sweep.environment"], "1f"] for trial in (1, 2)] and values[0] != values[1]
    assert sweep.chart_axes == ["env.obs"]


def test_the_view_of_all_runs_plots_no_setting_across_environments():
    def axes(*varied):
        charts = state_of(views.view_of_all({"varied": list(varied), "shared": {}}))["compareRunCharts"]
        return [chart["xaxis"]["key"] for chart in charts if chart["type"] == "SCATTER"]

    assert (axes("agent.lr", "seed"), axes("agent.lr", "env.name")) == (["agent.lr"], ["env.name"])


def test_the_largest_view_fits_the_strictest_store():
    keys = [f"schedule.epsilon.length{number}" for number in range(30)]
    assert len(views.view_of_all({"varied": keys, "shared": {}, "tags": [views.STAGE, views.SCORES]})) < 5000


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "files"])
def test_a_row_shows_the_settings_that_gave_its_score(tmp_path, cli, kind):
    uri = store_uri(None, tmp_path / "outputs") if kind == "sqlite" else (tmp_path / "store").as_uri()
    first = cli("train", *TINY, "agent.lr=0.1", f"tracking.uri='{uri}'", "--json")
    store, folder = client(uri), RunFolder(Path(first["run_dir"]))

    def shown():
        data = store.get_run(folder.run_id).data
        return data.params["agent.lr"], data.params["train.steps"], data.tags.get("resumed.agent.lr")

    cli("resume", "latest", "agent.lr=0.2", "train.steps=3300")
    assert shown() == (("0.2", "3300", "0.2") if kind == "sqlite" else ("0.1", "3200", "0.2"))
    columns = stored_view(store, store.get_run(folder.run_id))["selectedColumns"]
    assert "params.`agent.lr`" in columns and ("tags.`resumed.agent.lr`" in columns) == (kind == "files")

    before, result = shown(), folder.info()["result"]
    folder.write_config(changed(folder.config(), {"agent.lr": 0.1}))
    folder.update_info(status="killed", result=None)  # as when a second resume is stopped before its score
    cli("sync", "latest")
    assert shown() == before
    folder.update_info(status="finished", result=result)
    cli("sync", "latest")
    assert shown() == ("0.1", before[1], "0.1")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["ui", "sync"])
def test_a_population_from_an_earlier_release_gets_the_views(tmp_path, cli, command):
    from rlrun.cli.ui import update_old_runs
    from rlrun.runs.find import all_runs
    from rlrun.sweeps.population import load_plan

    with tarfile.open(FORMATS / "2-searches" / "pbt.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    store, folders = client(outputs := tmp_path / "outputs"), all_runs(outputs)
    (sweep,) = (folder for folder in folders if folder.is_sweep)
    before = {run.info.run_id: run for run in mlflow_runs(outputs)}
    store.set_tag(folders[1].run_id, COLOUR, "#123456")
    if command == "ui":
        experiment = sweep.link()["experiment_id"]
        assert update_old_runs(store_uri(None, outputs), {experiment: set()}, folders)
        assert not update_old_runs("", {experiment: set(store.get_experiment(experiment).tags)}, folders)
    else:
        cli("sync", "--all")
    ends = {run.info.run_id: (run.info.status, run.info.end_time) for run in mlflow_runs(outputs)}
    assert ends == {name: (run.info.status, run.info.end_time) for name, run in before.items()}

    view = stored_view(store, before[sweep.run_id], views.sweep_view_name(sweep.run_id))
    columns = {"params.`seed`", "params.`last agent.lr`", "tags.`sweep.stage`", "tags.`outcome`"}
    assert columns <= set(view["selectedColumns"])
    jobs = [store.get_run(folder.run_id).data for folder in folders if folder is not sweep]
    members = [load_plan(sweep).members[int(job.tags["sweep.trial"])] for job in jobs]
    assert any(job.params["last agent.lr"] != job.params["agent.lr"] for job in jobs)
    plotted = [float(job.params[view["compareRunCharts"][0]["xaxis"]["key"]]) for job in jobs]
    assert plotted == pytest.approx([math.log10(each.values["agent.lr"]) for each in members], abs=1e-4)
    assert jobs[0].tags[COLOUR] == "#123456" and len({job.tags[COLOUR] for job in jobs}) == len(jobs)
