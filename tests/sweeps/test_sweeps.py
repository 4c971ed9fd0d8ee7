"""Whole sweeps, through the real command."""

import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import rlrun
from tests.commands import TINY, client, finish, mlflow_runs, run_json, spawn
from tests.sweeps.faulty import FAULTY, assert_no_metric_lost, family, job_folders

pytestmark = pytest.mark.slow
CATCHER = ["env=catcher", *TINY, "tracking.every=400", "eval.every=800"]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """One worker, so that each job follows others in its process."""
    words = ["agent=dqn,ppo", *CATCHER, "-m", "agent.lr=1e-3,3e-3", "sweep.leaders=1", "sweep.jobs=1"]
    return run_json("train", *words, "network.hidden=[16]", cwd=tmp_path_factory.mktemp("grid"))


def outputs_of(sweep):
    return Path(sweep["sweep_dir"]).parents[1]


def test_a_grid_runs_every_combination_and_then_its_leader(grid):
    runs, best = grid["runs"], grid["best"]
    assert [run["overrides"][-2:] for run in runs[:4]] == [
        [f"agent={agent}", f"agent.lr={lr}"] for agent in ("dqn", "ppo") for lr in (0.001, 0.003)
    ]
    assert [run["stage"] for run in runs] == ["search"] * 4 + ["confirm", "score"]
    assert len({run["weights_sha256"] for run in runs}) == 6
    assert best["setting"] == max(runs[:4], key=lambda run: run["eval"]["return_mean"])["overrides"][-2:]
    assert best["overrides"][-2:] == ["seed=2", "eval.seed=1"]
    assert best["held_out"] and best["score"] == runs[-1]["eval"]["return_mean"]


def test_the_printed_command_repeats_the_winner(grid, cli):
    alone = cli(*shlex.split(grid["best"]["command"])[1:], "--json")
    assert alone["weights_sha256"] == grid["runs"][-1]["weights_sha256"]
    assert alone["eval"] == grid["runs"][-1]["eval"]


def test_the_preset_repeats_the_winner(grid, cli):
    agent, presets = grid["best"]["setting"][0], Path(grid["best"]["preset"]).parents[1]
    words = [agent, "env=catcher", "seed=2", "eval.episodes=1", "tracking.video_frames=0"]
    alone = cli("train", *words, "--config-dir", presets, "--json")
    assert alone["weights_sha256"] == grid["runs"][-1]["weights_sha256"]


def test_eval_of_a_sweep_scores_its_winner(grid, cli):
    score = cli("eval", grid["sweep_id"], f"output_dir={outputs_of(grid)}", "--json")
    assert score == grid["runs"][-1]["eval"]


def test_mlflow_holds_a_parent_with_the_ranking_and_the_report(grid):
    store, (parent, children) = client(outputs_of(grid)), family(outputs_of(grid))
    assert parent.info.run_id == grid["sweep_id"]
    assert [run.info.run_id for run in children] == [run["run_id"] for run in grid["runs"]]
    assert {run.info.status for run in [parent, *children]} == {"FINISHED"}
    assert {"ranking.csv", "report.html"} <= {file.path for file in store.list_artifacts(parent.info.run_id)}
    assert parent.data.metrics["sweep/winner"] == grid["best"]["score"]
    assert_no_metric_lost(store, children)
    rows = list(csv.DictReader(Path(grid["sweep_dir"], "ranking.csv").read_text().splitlines()))
    assert len(rows) == 4 and rows[0]["setting"] == " ".join(grid["best"]["setting"])


def test_resuming_a_finished_sweep_runs_nothing_and_prints_its_result(grid, cli):
    text = cli("resume", grid["sweep_dir"])
    assert "6 finished" in text and grid["best"]["command"] in text
    assert "took no part in choosing the winner" in text and "Job " not in cli.stderr
    assert "Only sweep.jobs and tracking.uri can" in cli(
        "resume", grid["sweep_dir"], "train.steps=9000", status=2
    )


def test_a_search_prunes_and_minimises(tmp_path):
    space = ["+env.options.pay=interval(1,9)", "agent.n_step=interval(1,5)"]
    search = ["sweep=tpe", "sweep.trials=8", "sweep.prune_warmup=2", "sweep.leaders=2", "sweep.jobs=1"]
    sweep = run_json("train", "-m", *FAULTY, *space, *search, "sweep.direction=minimise", cwd=tmp_path)
    pays = [folder.config()["env"]["options"]["pay"] for folder in job_folders(tmp_path)]
    pruned = [i for i, run in enumerate(sweep["runs"]) if run["status"] == "pruned"]
    assert pruned and min(pruned) >= 2
    assert {sweep["runs"][i]["steps"] for i in pruned} == {400}  # the first evaluation past a mark with a bar
    assert all(pays[i] > min(pays[:i]) for i in pruned)
    assert sweep["best"]["score"] == pytest.approx(5 * min(pays))
    outcomes = [run.data.tags["outcome"] for run in family(tmp_path / "outputs")[1]]
    assert outcomes == [run["status"] for run in sweep["runs"]]


def test_an_objective_that_no_job_logs_ends_the_sweep_early(tmp_path):
    words = [*FAULTY, "seed=0,1,2", "sweep.jobs=1", "sweep.objective=train/los"]
    assert "Did you mean train/loss?" in finish(spawn("train", "-m", *words, cwd=tmp_path), 1)[1]
    assert len(job_folders(tmp_path)) == 1


def assert_all_arrived(outputs, runs, count):
    store = client(outputs)
    assert sorted(each.name for each in store.search_experiments()) == ["Default", "rlrun"]
    assert [run.info.status for run in runs] == ["FINISHED"] * count
    assert_no_metric_lost(store, runs)


@pytest.mark.long
def test_16_jobs_started_together_in_an_empty_folder(tmp_path):
    run_json("train", "-m", *CATCHER, "agent=random", "seed=range(16)", "sweep.jobs=16", cwd=tmp_path)
    assert_all_arrived(tmp_path / "outputs", family(tmp_path / "outputs")[1], 16)


def test_4_commands_started_together_in_an_empty_folder(tmp_path):
    for process in [spawn("train", *CATCHER, f"seed={seed}", cwd=tmp_path) for seed in range(4)]:
        assert "Warning" not in finish(process)[1]
    assert_all_arrived(tmp_path / "outputs", mlflow_runs(tmp_path / "outputs"), 4)


MERIT = """
import rlrun

class Merit(rlrun.Callback):
    def on_end(self, run):
        run.log(merit=run.policy.config["agent"]["lr"] * len(run.policy.config["env"]["name"]))
"""


def test_a_script_with_no_main_guard_sweeps_over_environments_with_a_callbacks_objective(tmp_path):
    (tmp_path / "mine.py").write_text(MERIT)
    values = dict(word.split("=") for word in TINY) | {"env": ["pong", "catcher"], "agent.lr": [0.001, 0.002]}
    values |= {"callbacks": ["mine.Merit"], "sweep.objective": "merit", "sweep.jobs": 1}
    (tmp_path / "script.py").write_text(f"import json, rlrun\nprint(json.dumps(rlrun.sweep({values})))")
    sweep = json.loads(subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path))
    winners = {
        name: (best["setting"][1], best["score"]) for name, best in sweep["best_by_environment"].items()
    }
    assert winners == {"pong": ("agent.lr=0.002", 0.008), "catcher": ("agent.lr=0.002", 0.014)}
    assert sweep["best"] == sweep["best_by_environment"]["catcher"]


def test_a_class_of_the_script_itself_is_refused(cli, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Mine", rlrun.Callback, raising=False)
    with pytest.raises(rlrun.UserError, match="Move it to a module"):
        rlrun.sweep({"callbacks": ["__main__.Mine"], "seed": [0, 1]})


@pytest.mark.parametrize(("typed", "seeds"), [([], {3}), (["tracking.video_frames=4"], {3, 4})])
def test_only_a_settings_first_seed_is_filmed_unless_more_are_asked_for(typed, seeds, cli):
    words = "env=catcher train.steps=64 eval.episodes=1 env.max_episode_steps=4 seed=3,4 agent.lr=0.1,0.2"
    runs = cli("train", "-m", *words.split(), "sweep.jobs=1", *typed, "--json")["runs"]
    filmed = [run["overrides"][-2:] for run in runs if Path(run["run_dir"], "video.mp4").exists()]
    assert sorted(map(sorted, filmed)) == [
        [f"agent.lr={lr}", f"seed={seed}"] for lr in (0.1, 0.2) for seed in seeds
    ]
