"""Which job comes next, who wins, and what a search draws. No job is really run here."""

import json
import math
import statistics

import pytest

from rlrun.config.parsing import parse, plain
from rlrun.sweeps.plan import Plan
from rlrun.sweeps.results import ranking
from rlrun.sweeps.search import Tried, next_params
from tests.sweeps.test_space import read


def plan_for(line, seeds=(0, 1)):
    plan = Plan(line.split(), [], "config", read(line), list(seeds), eval_seed=0)
    if plan.space.settings.method == "grid":
        for setting in plan.space.grid():
            plan.add_trial(dict(word.split("=") for word in setting))
    return plan


def play(plan, result):
    """Ends each job as `result` says of its overrides: with a value or a status. Returns those overrides."""
    order = []
    while job := plan.next_job():
        order.append(" ".join(job.overrides))
        outcome = result(order[-1])
        job.status, job.value = (outcome, None) if isinstance(outcome, str) else ("finished", outcome)
        plan.ended(job)
    return order


def test_leaders_are_judged_on_fresh_seeds_and_the_winner_is_scored_on_fresher():
    values = {
        "x=a seed=0": 1,
        "x=a seed=1": 3,
        "x=b seed=0": 20,  # luck
        "x=b seed=1": 0,
        "x=c seed=0": 5,
        "x=c seed=1": 7,
        "x=b seed=2": 1,
        "x=b seed=3": 2,
        "x=c seed=2": 6,
        "x=c seed=3": 8,
        "x=c seed=4 eval.seed=1": 0,
        "x=c seed=5 eval.seed=1": 1,
    }
    plan = plan_for("x=a,b,c sweep.seeds=2 sweep.leaders=2")
    assert play(plan, values.get) == list(values)
    assert plan.winner() == 2  # a poor held-out score is reported, and changes nothing
    assert [(row["setting"], row["search"], row["confirm"], row["score"]) for row in ranking(plan)] == [
        (["x=c"], 6, 7, 0.5),
        (["x=b"], 10, 1.5, None),
        (["x=a"], 2, None, None),
    ]


def test_fresh_seeds_lie_beyond_all_that_were_typed():
    order = play(plan_for("seed=9,2 sweep.leaders=1", seeds=[9, 2]), lambda job: 1)
    assert [job.split()[0] for job in order] == [f"seed={seed}" for seed in (9, 2, 10, 11, 12, 13)]


@pytest.mark.parametrize(("direction", "winner"), [("maximise", 2), ("minimise", 1), ("minimize", 1)])
def test_direction(direction, winner):
    plan = plan_for(f"x=a,b,c sweep.direction={direction}", seeds=[0])
    play(plan, {"x=a": 0, "x=b": -1, "x=c": 1}.get)
    assert plan.winner() == winner


def test_a_setting_that_failed_on_one_seed_cannot_win():
    plan = plan_for("x=a,b seed=0,1")
    play(plan, {"x=a seed=0": 100, "x=a seed=1": "failed", "x=b seed=0": 1, "x=b seed=1": 2}.get)
    assert [(row["trial"], row["status"]) for row in ranking(plan)] == [(1, "finished"), (0, "failed")]
    assert plan.winner() == 1


def test_a_pruned_setting_is_spared_its_other_seeds():
    plan = plan_for("x=a,b seed=0,1 sweep.prune=true")
    order = play(plan, lambda job: "pruned" if "x=a" in job else 1)
    assert order == ["x=a seed=0", "x=b seed=0", "x=b seed=1"]


def test_a_stage_waits_for_its_last_job():
    plan = plan_for("x=a,b sweep.leaders=1", seeds=[0])
    plan.jobs[0].status, plan.jobs[0].value, plan.jobs[1].status = "finished", 1, "running"
    assert plan.next_job() is None and plan.stage == "search"


def test_a_setting_drawn_twice_takes_one_place_among_the_leaders():
    plan = plan_for("sweep=random sweep.trials=12 sweep.leaders=2 x=a,b,c", seeds=[0])
    order = play(plan, lambda job: {"a": 1, "b": 3, "c": 2}[job[2]])
    assert order[:12].count("x=b") > 1
    assert order[12:] == ["x=b seed=1", "x=c seed=1", "x=b seed=2 eval.seed=1"]


def test_there_is_no_bar_until_enough_settings_have_finished():
    plan = plan_for(
        "x=a,b,c sweep.prune=true sweep.prune_warmup=2 sweep.prune_after=0.95 sweep.prune_below=0.5",
        seeds=[0],
    )
    for job, merit in zip(plan.jobs, [2, 4], strict=False):
        assert plan.bar(plan.jobs[2]) == []
        job.status, job.value, job.curve = "finished", merit, [[0.5, merit]]
    assert plan.bar(plan.jobs[2]) == [[0.95, 3]]


def test_only_a_first_seed_has_a_bar_and_only_from_its_own_environment():
    plan = plan_for("env=pong,snake x=a,b sweep.seeds=2 sweep.prune=true sweep.prune_warmup=1")
    bars = {}
    while job := plan.next_job():
        bars[" ".join(job.overrides)] = {height for _, height in plan.bar(job)}
        merit = 100 if "env=pong" in job.overrides else 1
        job.status, job.value, job.curve = "finished", merit, [[0.1, merit]]
        plan.ended(job)
    assert {job: bar for job, bar in bars.items() if bar} == {
        "env=pong x=b seed=0": {100},
        "env=snake x=b seed=0": {1},
    }


def test_each_environment_has_its_own_leaders_and_winner():
    values = {"env=pong x=a": 100, "env=pong x=b": 90, "env=snake x=a": 1, "env=snake x=b": 2}
    plan = plan_for("env=pong,snake x=a,b sweep.leaders=1", seeds=[0])
    order = play(plan, lambda job: values[" ".join(job.split()[:2])])
    assert order[4:6] == ["env=pong x=a seed=1", "env=snake x=b seed=1"] and len(order) == 8
    assert (plan.winners(), plan.winner()) == ({"pong": 0, "snake": 3}, 0)


def test_a_stored_plan_goes_on_with_the_same_draws():
    line = "sweep=tpe sweep.trials=6 sweep.leaders=0 n=int(interval(1,50)) x=interval(0,1)"
    plan = plan_for(line, seeds=[0])
    stored = parse(Plan, json.loads(json.dumps(plain(plan))))
    order = play(plan, len)
    assert play(stored, len) == order
    assert all(job.split()[0].removeprefix("n=").isdigit() for job in order)


def test_random_draws_cover_a_log_interval_evenly():
    space = read("sweep=random x=tag(log,interval(1e-4,1))")
    draws = [next_params(space, [Tried({}, False, None)] * n)["x"] for n in range(200)]
    assert all(1e-4 <= x <= 1 for x in draws)
    assert 80 < sum(x < 1e-2 for x in draws) < 120  # a plain interval would put 2 there


def test_the_searchs_seed_decides_its_draws():
    draws = [next_params(read(f"sweep=tpe sweep.seed={seed} x=interval(0,1)"), []) for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize(("direction", "sign"), [("maximise", -1), ("minimise", 1)])
def test_tpe_closes_in_on_the_best(direction, sign):
    line = f"sweep=tpe sweep.trials=40 sweep.leaders=0 sweep.direction={direction} x=interval(0,10)"
    plan = plan_for(line, seeds=[0])
    play(plan, lambda job: sign * math.fabs(float(job[2:]) - 8))
    assert statistics.median(abs(trial["x"] - 8) for trial in plan.trials[20:]) < 1.2  # 3 at random


def test_tpe_keeps_away_from_settings_that_fail():
    plan = plan_for("sweep=tpe sweep.trials=40 sweep.leaders=0 x=interval(0,10)", seeds=[0])
    order = play(plan, lambda job: "failed" if float(job[2:]) < 6 else 1)
    assert sum(float(job[2:]) < 6 for job in order[20:]) < 7  # 12 at random
