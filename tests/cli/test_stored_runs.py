"""What is done with runs afterwards: rerun, clean, --where, and their tables in Python."""

import shlex
import shutil
from pathlib import Path

import pytest

import rlrun
from rlrun.config.layers import changed
from rlrun.runs.folder import RunFolder
from rlrun.tracking import plot
from tests.commands import TINY, client

pytestmark = pytest.mark.slow
NOTE = "Does *this* help, or = not?"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    outputs = tmp_path_factory.mktemp("stored") / "outputs"
    words = [
        "env=catcher",
        *TINY,
        "tracking.tags.group=007",
        f"tracking.note={NOTE}",
        f"output_dir={outputs}",
    ]
    return rlrun.train(words)


@pytest.fixture
def run(first, cli):
    """A copy of it, in the current folder's outputs."""
    shutil.copytree(Path(first["run_dir"]).parents[1], "outputs")
    return RunFolder(Path("outputs/runs", Path(first["run_dir"]).name).resolve())


def test_mlflow_describes_it_and_its_command_repeats_it(first, cli):
    stored = client(Path(first["run_dir"]).parents[1]).get_run(first["run_id"]).data
    note, result, *findings, settings, command = stored.tags["mlflow.note.content"].split("\n\n")
    assert [each.partition(" ")[0] for each in findings] == ["**Finding:**"] * len(first["findings"])
    assert (note, stored.tags["group"], stored.metrics["final/best_step"]) == (
        NOTE,
        "007",
        first["best_step"],
    )
    assert f"step {first['best_step']:,} of 3,200" in result
    assert "`train.steps=3200`" in settings and "agent.lr" not in settings and "agent.lr" in stored.params
    again = cli(*shlex.split(command.split("`")[1])[1:], "output_dir=here", "--json")
    assert again["weights_sha256"] == first["weights_sha256"]


def test_a_description_that_the_user_has_edited_stays(run, cli):
    client(run.outputs).set_tag(run.run_id, "mlflow.note.content", "mine")
    cli("sync", "--all")
    assert client(run.outputs).get_run(run.run_id).data.tags["mlflow.note.content"] == "mine"


def test_the_star_is_at_the_best_checkpoints_step(run, monkeypatch):
    run.log(3200, {"final/best_step": 640})
    monkeypatch.setattr(plot, "_save", lambda figure, *_: drawn.extend(figure.axes[0].lines))
    drawn = []
    plot.draw_learning_curve(run, "")
    assert [list(line.get_xdata()) for line in drawn if line.get_marker() == "*"] == [[640]]


def test_a_rerun_goes_by_the_stored_config_alone(first, run, cli):
    assert first["preset"] == "dqn_catcher"
    again = cli("rerun", "latest", "--json")
    assert (again["weights_sha256"], again["eval"]) == (first["weights_sha256"], first["eval"])
    assert Path(again["run_dir"]).parent == run.path.parent
    run.write_config(run.config() | {"preset": "gone_since", "agent": run.config()["agent"] | {"lr": 0.5}})
    other = RunFolder(Path(cli("rerun", run.path, "seed=1", "--json")["run_dir"]))
    assert (other.config()["agent"]["lr"], other.config()["name"]) == (0.5, "dqn-catcher-seed1")
    assert other.info()["tags"] == {"rerun_of": run.path.name}


def test_its_config_file_composes_to_itself_though_it_names_a_preset(run, cli):
    assert cli("train", "--config-dir", run.path, "--cfg", "job", "--json") == run.config()


def test_what_a_rerun_refuses(run, cli):
    assert "not a group's choice" in cli("rerun", "latest", "agent=ppo", status=2)
    assert "Did you mean agent.lr?" in cli("rerun", "latest", "agent.lrr=1", status=2)
    run.write_config(changed(run.config(), {"train.changes": [{"step": 9, "agent.lr": 0.1}]}))
    for command in "rerun", "resume":
        assert "overruled by this run's train.changes" in cli(command, "latest", "agent.lr=0.5", status=2)
    run.write_config(run.config() | {"callbacks": ["elsewhere.Theirs"]})
    assert "--allow-import" in cli("rerun", "latest", status=2)
    assert len(list(run.path.parent.iterdir())) == 1


def test_clean_lists_first_and_spares_what_is_needed(first, run, cli):
    stopped = RunFolder(Path(shutil.copytree(run.path, run.path.with_name("stopped"))))
    stopped.update_info(status="killed")
    started_from, *periodic = sorted(run.checkpoints.glob("step-*"))
    stopped.write_config(run.config() | {"train": {"init_from": str(started_from)}})
    played_against, *copies = Path("outputs/artifacts").resolve().rglob("step-*")
    stopped.write_config(stopped.config() | {"eval": {"opponent": str(played_against)}})
    before = set(run.outputs.rglob("*.*"))
    assert "Add --yes" in cli("clean") and before <= set(run.outputs.rglob("*.*"))
    size = sum(path.stat().st_size for path in [run.resume_state, *periodic, *copies])
    assert cli("clean", "--yes", "--json")["bytes"] == size
    assert len(copies) == 2 and before - set(run.outputs.rglob("*.*")) == {
        run.resume_state,
        *periodic,
        *copies,
    }
    assert cli("eval", run.path, "--json") == first["eval"]
    assert "train.init_from" in cli("resume", run.path, "train.steps=9000", status=2)
    assert "No finished run has files that can be deleted" in cli("clean", run.path)


@pytest.mark.parametrize(
    ("where", "found"),
    [
        ("agent=dqn", 1),
        ("agent=ppo", 0),
        ("env=pong,catcher", 1),
        ("train.steps=3.2e3", 1),
        ("schedule=linear", 1),
        ("seed=false", 0),
        ("agent.double=true", 1),
        ("network.hidden=[64, 64]", 1),
        ("tags.group=007", 1),
        ("tags.group=7", 0),
        (f"tracking.note={NOTE}", 1),
    ],
)
def test_where(run, cli, where, found):
    assert len(cli("list", "runs", "--where", where, "--where", "seed=0", "--json")["runs"]) == found


def test_a_mistake_in_where(run, cli):
    assert "Did you mean tags.group?" in cli("list", "runs", "--where", "tags.grup=1", status=2)
    assert "KEY=VALUE" in cli("report", "--where", "dqn", status=2)
    assert "No run here has agent=ppo" in cli("report", "--where", "agent=ppo", status=2)


def test_results_and_history(first, run):
    (row,) = rlrun.results("outputs").to_dict("records")
    assert (row["run_id"], row["status"], row["steps"]) == (first["run_id"], "finished", 3200)
    assert (row["env.name"], row["final/return_mean"]) == ("catcher", first["eval"]["return_mean"])
    history = rlrun.history("latest")
    assert list(history["eval/return_mean"].dropna().items()) == run.curves()["eval/return_mean"]
    (run.path / "config.yaml").write_text("[")
    with pytest.warns(UserWarning, match="left out"):
        assert rlrun.results().empty
    with pytest.raises(rlrun.UserError, match="no folder"):
        rlrun.results("nowhere")
