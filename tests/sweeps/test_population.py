"""Population-based training: its plan, with scores in place of training, and then whole sweeps."""

import html
import json
import os
import shlex
import signal
from pathlib import Path

import pytest

import rlrun
from rlrun.config.library import Library
from rlrun.config.overrides import as_changes
from rlrun.config.parsing import parse, plain
from rlrun.sweeps.planning import checked_jobs, new_plan
from rlrun.sweeps.population import Population
from rlrun.sweeps.workers import Workers
from rlrun.training.building.compose import compose
from tests.commands import TINY, client, finish, record, run_json, spawn, wait_until
from tests.sweeps.faulty import assert_no_metric_lost, family, statuses, wait_for_all_to_leave
from tests.sweeps.test_faults import JOBLIB, SUBMITIT, need

LR = "agent.lr=tag(log,interval(1e-4,1e-1))"
SWEEP = [
    "sweep=pbt",
    "env=catcher",
    *TINY,
    "train.steps=6000",
    "sweep.population=3",
    "sweep.generations=3",
    LR,
]
SWEEP += ["agent.batch_size=16,64", "network.hidden=[8],[16]", "checkpoint.every=0"]


def plan_for(line=""):
    words = ["sweep=pbt", "env=catcher", "train.steps=1000", LR, *line.split()]
    return new_plan(words, Library())[0]


def play(plan, fitness, generations=10**6):
    """`fitness` takes a member's values, and gives a number or "failed"."""
    while plan.generation <= generations and (job := plan.next_job()):
        value = fitness(plan.members[job.trial].values)
        if value == "failed":
            job.status = "failed"
        elif plan.pause_at(job):
            job.status = "paused"
            plan.paused(job, value)
        else:
            job.status, job.value = "finished", value
    return plan


def lr(values):
    return values["agent.lr"]


@pytest.mark.parametrize("best", ["soft", "hard"])
def test_a_copy_changes_only_the_keys_that_its_founder_uses(best):
    words = ["sweep=pbt", "env=catcher", LR, "agent.target_update=soft,hard", "agent.tau=interval(0.01,0.1)"]
    plan, first = new_plan(words, library := Library())
    checked_jobs(plan, first, library)
    heirs = play(plan, lambda values: values["agent.target_update"] == best, 1).jobs[8:]
    runs = [compose(plan.overrides(job)).values for job in heirs]
    found = {(run["agent"]["target_update"], "agent.tau" in run["train"]["changes"][0]) for run in runs}
    assert found == {(best, best == "soft")}


@pytest.mark.parametrize(("direction", "sign"), [("maximise", 1), ("minimise", -1)])
def test_the_worst_quarter_makes_way_for_copies_of_the_best(direction, sign):
    plan = play(plan_for(f"sweep.generations=2 sweep.resample=0 sweep.direction={direction}"), lr)
    ranked = sorted(range(8), key=lambda number: -sign * lr(plan.members[number].values))
    assert {job.number for job in plan.jobs if job.status == "pruned"} == set(ranked[-2:])
    assert len(plan.members) == 10 and [member.seed for member in plan.members[:8]] == list(range(8))
    for number in 8, 9:
        heir = plan.members[number]
        parent, values = plan.members[heir.parent], as_changes(plan.jobs[number].overrides)
        assert heir.parent in ranked[:2]
        assert values == {
            **parent.values,
            "seed": parent.seed,
            "train.changes": [{"step": 500, **heir.values}],
        }
        # A fifth of three decades.
        moved = [min(max(lr(parent.values) * 10**step, 1e-4), 0.1) for step in (-0.6, 0.6)]
        assert lr(heir.values) in [pytest.approx(each, rel=1e-3) for each in moved]


def test_it_climbs_and_inherits_what_cannot_change():
    plan = play(plan_for("network.hidden=[8],[16] agent.n_step=1,2,3,4,5 sweep.generations=20"), lr)
    assert min(job.value for job in plan.jobs if job.status == "finished") > 0.01
    heirs = [(member.values, plan.members[member.parent].values) for member in plan.members[8:]]
    assert all(heir["network.hidden"] == parent["network.hidden"] for heir, parent in heirs)
    assert any(heir["agent.n_step"] != parent["agent.n_step"] for heir, parent in heirs)


def test_a_tie_replaces_nobody_and_a_failure_leaves_a_place():
    assert len(play(plan_for(), lambda values: 1).members) == 8
    plan = play(plan_for("sweep.generations=2"), lambda values: "failed" if lr(values) > 0.01 else 1)
    failed = [job for job in plan.jobs[:8] if job.status == "failed"]
    assert failed and len(plan.members) == 8 + len(failed) and not any(map(plan.may_retry, failed))


def test_a_stored_plan_goes_on_alike():
    stored = parse(Population, json.loads(json.dumps(plain(play(plan_for(), lr, generations=4)))))
    assert plain(play(stored, lr)) == plain(play(plan_for(), lr))


def test_leaders_replay_their_schedules_on_seeds_that_no_member_had():
    plan = play(plan_for("sweep.leaders=2"), lr)
    assert [as_changes(job.overrides)["seed"] for job in plan.jobs if job.stage != "search"] == [8, 8, 9]
    assert "train.changes" in as_changes(plan.jobs[-1].overrides)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sweep=pbt env=catcher,pong", "cannot vary env"),
        ("sweep=pbt agent.update_every=4,8", "needs a setting that can change"),
        ("sweep=pbt sweep.objective=final/solved", "only at a run's end"),
        ("sweep=pbt seed=0,1", "takes one seed"),
        ("sweep=pbt sweep.trials=5", "sweep.population"),
        ("sweep=pbt train.steps=1000 eval.every=30", "must divide a generation's 100 steps"),
        ("sweep=tpe sweep.population=5", "Add sweep=pbt"),
    ],
)
def test_refusals(cli, line, message):
    assert message in cli("train", "-m", *line.split(), status=2)
    assert not Path("outputs").exists()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run_json("train", "-m", *SWEEP, "sweep.jobs=1", cwd=tmp_path_factory.mktemp("population"))


def outcome(sweep):
    return [
        (run["status"], run["overrides"][len(TINY) :], run.get("weights_sha256")) for run in sweep["runs"]
    ]


@pytest.mark.slow
def test_an_heirs_command_repeats_it_from_the_start(unbroken, cli):
    heir = unbroken["runs"][-1]
    assert len(unbroken["members"][-1]["ancestry"]) > 1
    alone = cli("train", *heir["overrides"], "--json")
    assert (alone["weights_sha256"], alone["eval"]) == (heir["weights_sha256"], heir["eval"])
    assert record(alone)[1] == record(heir)[1]
    assert rlrun.history("latest")["settings/agent.lr"].dropna().iloc[-1] == lr(
        unbroken["members"][-1]["values"]
    )
    winner = cli(*shlex.split(unbroken["best"]["command"])[1:], "--json")
    assert winner["eval"]["return_mean"] == unbroken["best"]["score"]


@pytest.mark.slow
def test_it_shows_the_ancestry_and_the_winners_schedule(unbroken, cli):
    folder = Path(unbroken["sweep_dir"])
    line = " > ".join(map(str, unbroken["members"][-1]["ancestry"]))
    page = html.unescape((folder / "report.html").read_text(encoding="utf-8"))
    assert line in (folder / "ancestry.csv").read_text() and line in page
    assert "The winner's schedule" in page and "The winner's schedule" in cli("resume", folder)
    assert unbroken["best"]["schedule"][0]["step"] == 0
    _, children = family(folder.parents[1])
    assert [run.data.tags["outcome"] for run in children] == [run["status"] for run in unbroken["runs"]]
    assert children[-1].data.tags["sweep.parent"] == str(unbroken["members"][-1]["ancestry"][-2])
    assert_no_metric_lost(client(folder.parents[1]), children[-1:])


@pytest.mark.slow
def test_a_member_may_go_out_again_before_its_worker_has_answered(unbroken, cli, monkeypatch):
    wait, late = Workers.wait, []

    def answering_late(workers, seconds):
        """Each batch comes back one round after its outcome was read."""
        answers, late[:] = late[:], wait(workers, seconds)
        return answers

    monkeypatch.setattr(Workers, "wait", answering_late)
    assert outcome(cli("train", "-m", *SWEEP, "sweep.jobs=3", "--json")) == outcome(unbroken)


@pytest.mark.slow
def test_two_populations_go_into_one_report_though_one_had_no_fitness_at_first(unbroken, cli):
    late = ["sweep.objective=train/loss", "agent.warmup_steps=3000", "sweep.population=2", "sweep.jobs=1"]
    other = cli("train", "-m", *SWEEP, *late, "seed=10", "--json")
    (environment,) = cli("report", unbroken["sweep_dir"], other["sweep_dir"], "--json")["environments"]
    assert len({row["method"] for row in environment["ranking"]}) == 3 + 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "stop", "status"),
    [
        pytest.param(JOBLIB, signal.SIGINT, 130, marks=pytest.mark.long),
        (["sweep.jobs=2"], signal.SIGKILL, -9),
        pytest.param(SUBMITIT, None, 0, marks=pytest.mark.long),
    ],
    ids=["joblib-ctrl-c", "kill", "submitit"],
)
def test_it_ends_alike_on_any_launcher_and_after_a_stop(unbroken, tmp_path, launcher, stop, status):
    need(launcher)
    sweep = spawn("train", "-m", *SWEEP, *launcher, cwd=tmp_path)
    if stop:
        wait_until(lambda: len(statuses(tmp_path)) > 3, pause=0.01)
        (os.killpg if stop == signal.SIGINT else os.kill)(sweep.pid, stop)
    finish(sweep, status)
    wait_for_all_to_leave(tmp_path)
    assert outcome(run_json("resume", "latest", cwd=tmp_path)) == outcome(unbroken)
