"""Runs are ranked or pooled together only if their returns mean the same."""

import argparse
import csv
import functools
import threading
from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.config.layers import changed
from rlrun.training.building.compose import compose
from rlrun.training.building.tasks import task_facts, task_values
from rlrun.training.given import identity_of
from tests.safety.cases import HERE, QUICK, Pays, StopAt, on
from tests.safety.test_named_runs import GAME, as_before_format_3

PAYS, FLAPPY = " ".join(on("Pays")), "agent=random env=flappybird"
LEVELS = "train.levels=[{options.pipe_gap:150},{options.pipe_gap:%d}]"


def task(words, **more):
    config = compose(words.split())
    return task_values(changed(config.values, more), {"task": task_facts(config)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "other"),
    [
        (PAYS, f"env.wrappers=[{HERE}.Hundredfold]"),
        (PAYS, f"env.wrappers=[{HERE}.SlyHundredfold]"),
        (PAYS, "env.wrappers=[{_target_:gymnasium.wrappers.ClipReward,max_reward:0.5}]"),
        (PAYS, "env.options.pay=2"),
        (PAYS, "eval.fallback_cap=5"),
        (f"{PAYS} env.options.token=tin", "env.options.token=gold"),
        (f"{FLAPPY} {LEVELS % 100}", LEVELS % 90),
        (f"{FLAPPY} env.max_episode_steps=100", "env.frame_skip=2"),
        ("agent=random env=catcher", "env.fps=60"),
        ("agent=random env=tictactoe", "eval.random_opening=2"),
        pytest.param("agent=random env=atari", "env.sticky=0", marks=pytest.mark.slow),
    ],
)
def test_what_changes_a_returns_meaning_is_another_task(base, other):
    assert task(base) != task(f"{base} {other}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "other"),
    [
        (PAYS, f"env.wrappers=[{HERE}.Halved,{{_target_:rlrun.HideEntries,entries:0}}]"),
        (PAYS, "env.wrappers=[{_target_:gymnasium.wrappers.FrameStackObservation,stack_size:2}]"),
        (PAYS, "env.num_envs=3 env.workers=1 env.frame_stack=2 eval.episodes=7 agent=dqn"),
        (f"{PAYS} env.options.url='ftp://me:old@x'", "env.options.url='ftp://me:new@x'"),
        (FLAPPY, LEVELS % 100),
        (FLAPPY, "env.obs=state eval.held_out=[{options.pipe_gap:80}]"),
        ("agent=random env=cartpole", "env.frame_skip=2"),
        ("agent=random env=cartpole", "eval.held_out=[{options.sutton_barto_reward:true}]"),
    ],
)
def test_what_changes_only_how_it_is_learned_is_a_setting(base, other):
    assert task(base) == task(f"{base} {other}")


def test_a_new_key_of_env_is_part_of_the_task():
    assert task(PAYS) != task(PAYS, **{"env.wind": 3})


@pytest.mark.parametrize(("option", "is_one_task"), [("passengers", False), ("db_login", True)])
def test_text_from_a_variable_is_part_of_the_task_unless_it_is_a_credential(monkeypatch, option, is_one_task):
    tasks = []
    for text in "easy", "hard", "easy":
        monkeypatch.setenv("TEXT", text)
        tasks.append(task(f"{PAYS} env.options.{option}=${{oc.env:TEXT}}"))
    assert tasks[0] == tasks[2] and (tasks[0] == tasks[1]) == is_one_task


def seeds_by_task():
    return [sorted(row["seeds"] for row in each["ranking"]) for each in rlrun.report()["environments"]]


@pytest.mark.slow
def test_a_run_that_is_resumed_with_other_text_in_a_variable_is_pooled_with_neither(cli, monkeypatch):
    for seed, text in enumerate(["hard", "easy", "easy"]):
        monkeypatch.setenv("LEVEL", text)
        cli("train", *on("Pays"), "env.options.level=${oc.env:LEVEL}", f"seed={seed}")
    assert seeds_by_task() == [[1], [2]]
    monkeypatch.setenv("LEVEL", "hard")
    cli("resume", "latest", "--allow-import", "eval.episodes=3")
    assert seeds_by_task() == [[1], [1], [1]]


@pytest.mark.slow
def test_an_older_run_is_on_one_task_with_its_rerun(cli):
    cli("train", *GAME, "output_dir=rival")
    rival = next(Path().glob("rival/runs/*"))
    for words in [*GAME, f"eval.opponent={rival}"], [*on("Pays"), f"env.wrappers=[{HERE}.Halved]"]:
        as_before_format_3(path := cli("train", *words, "--json")["run_dir"])
        config = Path(path, "config.yaml")
        # An old checkpoint with no mask is read as env.mask=off. This one is of today's format.
        text = config.read_text().replace("\n  mask: auto\n", "\n  mask: 'off'\n")
        config.write_text(text.replace("  copy_option: null\n", ""))
        cli("rerun", "latest", "--allow-import", "seed=1")
    assert seeds_by_task() == [[2], [2]]


@pytest.mark.slow
def test_a_report_ranks_each_task_by_itself(cli):
    for wrappers in "", f"{HERE}.Hundredfold", f"{HERE}.Halved":
        cli("train", *on("Pays"), f"env.wrappers=[{wrappers}]")
    report = cli("report", "--json")
    assert report["verdict"]["kind"] == "incomparable"
    assert [(row["rank"], row["iqm"]) for row in report["ranking"]] == [(1, 10), (2, 10), (1, 1000)]
    assert ["Hundredfold" in row["environment"] for row in report["ranking"]] == [False, False, True]
    assert ["Hundredfold" in each["name"] for each in report["environments"]] == [False, True]


@pytest.mark.slow
def test_a_function_from_python_is_known_by_its_code_and_what_it_captures(cli):
    made = []

    def counted(pay):
        made.append(pay)
        return Pays(pay)

    args = argparse.Namespace(pay=100)
    for args.seed in range(2):
        seed = args.seed
        for env in lambda: Pays(1), lambda: Pays(args.pay), lambda: counted(2):
            rlrun.train(["agent=random", *QUICK, f"seed={seed}"], env=env)
    assert seeds_by_task() == [[2], [2], [2]]


def test_functions_that_hold_other_values_are_other_functions():
    def functions():
        assigned_later = None
        del assigned_later

        def closing_over(value):
            return lambda: Pays(value)

        class Local(Pays):
            def __init__(self):
                super().__init__(5)

        class Options(dict):
            __getattr__ = dict.__getitem__

        wide = np.zeros(5000)
        values = [
            1,
            100,
            "1",
            [1],
            {"a": 1},
            {"a": 2},
            wide,
            wide + (np.arange(5000) == 2500),
            threading.Lock(),
        ]
        return [
            *map(closing_over, values),
            *(lambda pay=pay: Pays(pay) for pay in (1, 100)),
            *(functools.partial(Pays, pay=pay) for pay in (1, 100)),
            *(Pays(pay).reset for pay in (1, 100)),
            Local,
            closing_over(Options(pay=1)),
            lambda: assigned_later,  # noqa: F821
        ]

    def identity(function):
        with identity_of(function) as found:
            return found

    first, second = (list(map(identity, functions())) for _ in range(2))
    assert first == second and len(set(first)) == len(first)


@pytest.mark.slow
def test_callbacks_from_python_are_part_of_a_setting(cli):
    reused = StopAt(200)
    for seed in range(2):
        for callbacks in [], [reused], [StopAt(10**6)]:
            rlrun.train([*on("Pays"), f"seed={seed}"], callbacks=callbacks)
    assert seeds_by_task() == [[2, 2, 2]]
    cli("resume", "latest", "--allow-import", "train.steps=600")  # which goes on without it
    assert "until step 400" in str(rlrun.report()["ranking"])


@pytest.mark.slow
def test_other_weights_under_one_name_and_changes_on_the_way_are_other_settings(cli):
    words = ["train", *on("Pick", "dqn"), "agent.warmup_steps=50", "--json"]
    parent = cli(*words, "output_dir=parent")
    for seed in range(3):
        cli(*words, f"train.init_from={parent['checkpoints']['last']}", f"seed={seed}")
        if seed == 1:
            cli("resume", parent["run_dir"], "--allow-import", "train.steps=800")
    assert seeds_by_task() == [[1, 2]]
    cli(*words, "agent.lr=0.01", "seed=5")
    cli(*words, "agent.lr=0.01", "seed=6", "checkpoint.best_by=training")
    cli(*words, "train.steps=200", "seed=7")
    cli("resume", "latest", "--allow-import", "train.steps=400", "agent.lr=0.01")
    assert seeds_by_task() == [[1, 1, 1, 1, 2]]


@pytest.mark.slow
def test_a_sweep_prunes_and_names_winners_within_each_task(cli):
    wrappers = f"env.wrappers=[{HERE}.Hundredfold],[],[{HERE}.Halved]"
    pruning = ["sweep.prune=true", "sweep.prune_warmup=1", "sweep.prune_after=0.1", "sweep.jobs=1"]
    sweep = cli("train", "-m", *on("Pays"), wrappers, *pruning, "--json")
    assert [run["status"] for run in sweep["runs"]] == ["finished"] * 3
    assert [best["score"] for best in sweep["best_by_environment"].values()] == [1000, 10]
    with Path(sweep["sweep_dir"], "ranking.csv").open() as file:
        assert [row["rank"] for row in csv.DictReader(file)] == ["1", "1", "2"]
    presets = [Path(best["preset"]).read_text() for best in sweep["best_by_environment"].values()]
    assert ["Hundredfold" in text for text in presets] == [True, False]
    said = cli("eval", "latest", "--allow-import", status=2)
    assert all(best["folder"] in said for best in sweep["best_by_environment"].values())


def test_returns_do_not_choose_a_task_from_an_interval(cli):
    said = cli("train", "-m", "sweep=tpe", *on("Pays"), "env.options.pay=interval(1,100)", status=2)
    assert "env.options.pay=A,B,C" in said and "sweep.objective=" in said
