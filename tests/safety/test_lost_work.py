"""What a run has learned, logged or been given is not lost."""

from pathlib import Path

import pytest

import rlrun
from rlrun.runs.folder import RunFolder
from tests.commands import client, mlflow_runs
from tests.safety.cases import HERE, EachEpisode, Logs, on, own_agent


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["InDataclass", "InObject"])
def test_weights_inside_an_object_are_saved(cli, agent):
    trained = cli("train", *own_agent(agent), "train.steps=5000", "eval.every=0", "--json")
    assert (
        trained["eval"]["returns"] == cli("eval", "latest", "--allow-import", "--json")["returns"] == [10, 10]
    )


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["InObject", "Textbook", "Decays"])
def test_such_an_agent_resumes_to_the_bit(cli, agent):
    words = ["train", *own_agent(agent), "eval.every=0", "--json"]
    unbroken, stopped = cli(*words, "train.steps=1000"), cli(*words)
    resumed = cli("resume", "latest", "--allow-import", "train.steps=1000", "--json")
    assert stopped["weights_sha256"] != resumed["weights_sha256"] == unbroken["weights_sha256"]


@pytest.mark.slow
def test_a_users_network_keeps_what_is_no_parameter_or_buffer(cli):
    words = ["train", *on("Pick", "dqn"), "network._target_=tests.safety.networks.Centres", "--json"]
    words += ["agent.warmup_steps=50", "schedule=constant", "auto_defaults=false"]
    unbroken, _ = cli(*words, "train.steps=800"), cli(*words)
    resumed = cli("resume", "latest", "--allow-import", "train.steps=800", "--json")
    assert unbroken["updates"] > 20 and resumed["weights_sha256"] == unbroken["weights_sha256"]


@pytest.mark.slow
def test_a_long_replay_of_tuples_is_saved_and_resumed(cli):
    words = [
        *own_agent("Textbook"),
        "env.num_envs=8",
        "eval.every=0",
        "checkpoint.every=0",
        "tracking.every=null",
    ]
    cli("train", *words, "train.steps=200000")
    assert cli("resume", "latest", "--allow-import", "train.steps=200800", "--json")["steps"] == 200_800


def test_state_that_cannot_be_saved_stops_the_run_unless_it_is_scratch(cli):
    assert "add 'counter' to the class's `scratch`" in cli("train", *own_agent("Counts"), status=2)
    assert not Path("outputs").exists()
    said = cli("train", *own_agent("CountsLater"), "checkpoint.every=0", "train.steps=1e9", status=1)
    assert "`counter` is a count" in said
    cli("train", *own_agent("CountsAsScratch"))


@pytest.mark.slow
def test_a_link_to_another_disk_changes_nothing(cli, tmp_path, monkeypatch):
    (tmp_path / "disk" / "big").mkdir(parents=True)
    Path("outputs").mkdir()
    Path("outputs/runs").symlink_to(tmp_path / "disk" / "big")
    parent = cli("train", *on("Pick", "dqn"), "--json")
    start, spare, _ = sorted(Path(parent["run_dir"]).glob("checkpoints/step-*"))
    child = cli("train", *on("Pick", "dqn"), f"train.init_from={start.relative_to(tmp_path)}", "--json")
    for name in "latest", f"outputs/runs/{Path(child['run_dir']).name}", Path(child["run_dir"]).resolve():
        steps = RunFolder(Path(child["run_dir"])).info()["steps"] + 200
        resumed = cli("resume", name, "--allow-import", f"train.steps={steps}", "--json")
        assert (resumed["run_id"], resumed["run_dir"]) == (child["run_id"], child["run_dir"])
    with monkeypatch.context() as shell:
        shell.setenv("PWD", child["run_dir"])
        shell.chdir(child["run_dir"])
        assert cli("resume", ".", "--allow-import", "train.steps=2000", "--json")["run_id"] == child["run_id"]
    assert list(tmp_path.rglob("mlflow.db")) == [tmp_path / "outputs" / "mlflow.db"]
    cli("clean", "--yes")
    assert start.exists() and not spare.exists()


@pytest.mark.slow
def test_a_sweeps_jobs_count_once_through_a_link_and_its_damage_stops_no_other_command(cli, tmp_path):
    (tmp_path / "disk").mkdir()
    Path("outputs").mkdir()
    Path("outputs/runs").symlink_to(tmp_path / "disk")
    sweep = cli("train", "-m", *on("Pick"), "seed=0,1", "sweep.jobs=1", "--json")
    report = cli("report", "--json")
    assert ([row["seeds"] for row in report["ranking"]], report["not_ranked"]) == ([2], [])
    assert len(mlflow_runs(tmp_path / "outputs")) == 3

    alone = RunFolder(Path(cli("train", *on("Pick"), "--json")["run_dir"]))
    Path(sweep["sweep_dir"], "run.json").write_text("{")
    for line in "clean --yes", "list runs", "report", "sync --all":
        cli(*line.split())
        assert "left out" in cli.stderr
    assert not alone.resume_state.exists()


@pytest.mark.slow
def test_a_report_replaces_only_an_earlier_report(cli):
    cli("train", *on("Pick"))
    Path("report.html").write_text("<!doctype html><title>My thesis</title>")
    for _ in range(2):
        assert Path(cli("report", "--json")["report"]).name == "report-2.html"
    assert "My thesis" in Path("report.html").read_text()
    names = [f"paper.{kind}" for kind in ("html", "md", "tex", "pdf", "png")]
    for _ in range(2):
        cli("report", *(f"--out={name}" for name in names))
    for name in names:
        mine = Path(name).read_bytes() + b"My own words." if name.endswith(("md", "tex")) else b"%PDF of mine"
        Path(name).write_bytes(mine)
        assert "a file of yours" in cli("report", "--out", name, status=2) and Path(name).read_bytes() == mine


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "logged"),
    [
        ("/loss", "loss"),
        ("a//b/", "a/b"),
        ("two\nlines", "two lines"),
        ("final/mine", "final/mine"),
        (".", "_"),
    ],
)
def test_a_callbacks_metric_reaches_mlflow_whatever_its_name(cli, tmp_path, name, logged):
    result = rlrun.train(on("Pays"), callbacks=[Logs(name)])
    metrics = client(tmp_path / "outputs").get_run(result["run_id"]).data.metrics
    assert (metrics[logged], metrics["final/return_mean"]) == (1234, 10)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["", " / ", "final/return_mean", "/eval/return_mean", "train/return"])
def test_a_name_that_is_empty_or_the_runs_own_is_refused(cli, name):
    callbacks = f"callbacks=[{{_target_:{HERE}.Logs,name:'{name}'}}]"
    assert "a callback logged" in cli("train", *on("Pays"), callbacks, status=1)
    assert 1234 not in rlrun.history("latest").to_numpy()


@pytest.mark.slow
def test_a_name_that_an_earlier_version_let_through_is_delivered(cli, tmp_path):
    run = RunFolder(Path(cli("train", *on("Pays"), "--json")["run_dir"]))
    for name in "/loss", "", "..", "a" * 249 + "/b":
        run.log(1, {name: 1234})
    cli("sync", "latest")
    assert list(client(tmp_path / "outputs").get_run(run.run_id).data.metrics.values()).count(1234) == 4


@pytest.mark.slow
def test_every_point_that_a_callback_logs_is_kept(cli, tmp_path):
    result = rlrun.train(
        [*on("Pays"), "env.num_envs=8", "train.steps=8000", "eval.every=0"], callbacks=[EachEpisode()]
    )
    cli("sync", "--all")  # which sends none twice
    history, store = rlrun.history("latest"), client(tmp_path / "outputs")
    points = store.get_metric_history(result["run_id"], "length")
    assert len({point.step for point in points}) == len(points) == history["length"].count() == 800
    assert sorted(point.value for point in store.get_metric_history(result["run_id"], "at_the_end")) == [
        0,
        1,
        2,
    ]
    assert history["at_the_end"].dropna().tolist() == [0, 1, 2]
