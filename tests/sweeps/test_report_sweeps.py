"""Reports on sweeps, whose real plan is carried out here with given scores in place of training."""

from pathlib import Path

from rlrun.config.layers import changed
from rlrun.config.overrides import as_changes
from rlrun.config.parsing import plain
from rlrun.runs.folder import RunFolder, write_json
from rlrun.sweeps.job_spec import job_folder
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.settings import SweepSettings
from rlrun.sweeps.space import Axis, Space
from tests.sweeps.test_report import CONFIG, kinds, page, write_run


def write_sweep(scores, objective="final/return_mean", direction="maximise", leaders=0, name="search"):
    """`scores` has, for each agent.lr, a score or a status for each seed. The sweep stops where they end."""
    settings = SweepSettings("grid", 1, 2, objective, direction, leaders, False, 0.5, 0.5, 5)
    plan = Plan([], [], "config", Space(settings, [], [Axis("agent.lr", list(scores))], None, []), [0, 1], 0)
    sweep = RunFolder(Path("outputs/sweeps", name).resolve())
    with sweep.creating({"name": name, "tracking": CONFIG["tracking"]}, status="killed"):
        for lr in scores:
            plan.add_trial({"agent.lr": lr})
    while job := plan.next_job():
        config = changed(CONFIG, as_changes(job.overrides))
        if not (left := scores[str(config["agent"]["lr"])][config["seed"] :]):
            break
        job.status, job.value = (left[0], None) if isinstance(left[0], str) else ("finished", left[0])
        with (run := job_folder(sweep, job.number)).creating(config, status=job.status, sweep=name):
            if job.value is not None:
                run.log(300, {"final/return_mean": job.value} | {objective: job.value})
    else:
        stage = "score" if leaders else "search"
        jobs = plan.by_trial(stage)[plan.winner()]
        best = {
            "setting": plan.setting(plan.winner()),
            "command": "rlrun train tracking.uri=http://me:secret@127.0.0.1",
            "score": plan.means(stage)[plan.winner()],
            "scores": [job.value for job in jobs],
            "held_out": stage == "score",
            "preset": "conf/preset/dqn_catcher.yaml",
            "folder": job_folder(sweep, jobs[0].number).path.name,
        }
        sweep.update_info(status="finished", result={"objective": objective, "best": best})
    write_json(sweep.plan, plain(plan))
    return sweep


def order(report):
    return [(row["setting"], row["iqm"]) for row in report["ranking"]]


def test_a_sweep_alone_is_ranked_by_its_own_objective(cli):
    sweep = write_sweep({"1": [5, 7], "2": [1, 3]}, "train/loss", "minimise")
    report = cli("report", "--json")
    assert (report["objective"], order(report)) == ("train/loss", [("agent.lr=2", 2), ("agent.lr=1", 6)])
    assert report["ranking"][1]["chance_leader_wins"] == 1
    assert report["winners"][0]["disagreement"] == ""
    assert cli("report", sweep.path, job_folder(sweep, 0).path, "--json") == report

    write_run(4, {"agent.lr": 3})
    report = cli("report", "--json")
    assert (report["objective"], order(report)[0]) == ("final/return_mean", ("agent.lr=1", 6))
    assert "winner is #3" in report["winners"][0]["disagreement"]


def test_the_winner_is_shown_with_its_held_out_score_and_any_disagreement(cli):
    write_sweep({"1": [20, 20, 2, 2], "2": [6, 6, 4, 4, 3.25, 3.5]}, leaders=2)
    report = cli("report", "latest", "--json")
    assert order(report) == [("agent.lr=1", 11), ("agent.lr=2", 5)]
    assert [run["status"] for run in report["not_ranked"]] == ["held out"] * 2
    (winner,) = report["winners"]
    assert (winner["setting"], winner["score"], winner["held_out"]) == (["agent.lr=2"], 3.375, True)
    top = page(report).partition("<h2>Ranking")[0]
    assert "3.375" in top and "winner is #2 in the ranking" in top
    assert "secret" not in page(report)
    assert "winner is #2" in cli("report", "latest")


def test_a_pruned_setting_is_not_ranked_by_the_seed_that_survived(cli):
    write_sweep({"1": [1, 2], "2": [99, "pruned"]})
    report = cli("report", "--json")
    assert order(report) == [("agent.lr=1", 1.5)]
    assert [run["status"] for run in report["not_ranked"]] == ["pruned"] * 2


def test_an_unfinished_sweep_has_no_winner(cli):
    write_sweep({"1": [1, 2], "2": []})
    report = cli("report", "--json")
    assert (report["winners"], "unfinished_sweep" in kinds(report)) == ([], True)
    assert [run["status"] for run in report["not_ranked"]] == ["unfinished"] * 2
