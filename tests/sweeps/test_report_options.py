"""What a reader can ask of a report: the score, a baseline, labels, and the scale."""

import csv
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.labels import short_texts
from tests.sweeps.test_report import MARKUP, kinds, page, write_run, write_seeds
from tests.sweeps.test_report_study import SCORES, write_study
from tests.sweeps.test_report_sweeps import write_sweep


def write_scored(best, last, changes=(), floor=None, costs=(0.0, 0.0)):
    """A run with what its final evaluations store. `costs` are the best and the last checkpoint's."""

    def evaluation(score, cost):
        usual = {"return_mean": score, "return_std": 0, "length_mean": 9, "win_rate": 1, "returns": [score]}
        return usual | {"episodes": 1, "capped": 0, "metrics": {"cost_sum": cost}}

    result = {"eval": evaluation(best, costs[0]), "eval_last": evaluation(last, costs[1])}
    result |= dict.fromkeys(["steps", "episodes", "best_step", "train_seconds", "steps_per_second"], 1)
    folder = write_run(
        best, changes, result=result | {"seconds": {}, "random_return": floor, "random_episodes": 10}
    )
    folder.log(300, {"final/last_return_mean": last, "final/cost_sum": costs[0]})


def facts(*runs, **options):
    """A table is much quicker to write than the page."""
    return rlrun.report(*runs, out="t.md", **options)


def order(report):
    return [(row["setting"], row["iqm"]) for row in report["ranking"]]


def test_the_score_is_the_best_checkpoint_the_last_or_any_metric(cli):
    write_scored(10, 1, {"agent.lr": 1}, costs=(7, 2))
    write_scored(8, 6, {"agent.lr": 2}, costs=(3, 4))
    assert order(facts()) == order(facts(score="best")) == [("agent.lr=1", 10), ("agent.lr=2", 8)]
    assert order(facts(score="last")) == [("agent.lr=2", 6), ("agent.lr=1", 1)]
    assert order(facts(score="cost_sum")) == [("agent.lr=1", 7), ("agent.lr=2", 3)]
    assert order(facts(score="final/cost_sum", minimise=True)) == [("agent.lr=2", 3), ("agent.lr=1", 7)]
    assert order(facts(score="last/cost_sum", minimise=True)) == [("agent.lr=1", 2), ("agent.lr=2", 4)]
    assert "last checkpoint's cost_sum. Lower is better." in Path("t.md").read_text()
    assert "(--score best/cost_sum): on catcher, agent.lr=2 would lead" in Path("t.md").read_text()
    assert order(facts(score="best/cost_sum"))[0] == ("agent.lr=1", 7)
    assert [row["metrics"] for row in facts(score="last")["ranking"]] == [{"cost_sum": 4}, {"cost_sum": 2}]
    facts(score="cost_sum", labels={"cost_sum": "fuel (litres)"})
    assert "best checkpoint's fuel (litres)," in Path("t.md").read_text()
    assert "Did you mean cost_sum?" in cli("report", "--score", "cost_sun", status=2)
    assert "--score" in cli("report", "--minimise", status=2)
    write_run(99, {"agent.lr": 3})
    assert (
        "No run of agent.lr=3 has a finite final/cost_sum" in facts(score="cost_sum")["cautions"][-1]["text"]
    )


@pytest.mark.slow
def test_a_sweeps_objective_keeps_its_direction_and_its_card_gives_the_commands_score(cli):
    write_sweep({"1": [5, 7], "2": [1, 3]}, "train/loss", "minimise")
    report = facts(score="train/loss")
    assert (report["direction"], report["winners"][0]["command_score"]) == ("minimise", 1)
    assert "The sweep chose by train/loss" in facts(score="best")["winners"][0]["disagreement"]
    assert "best run, which scores 1<" in page(cli("report", "--json"))


def test_where_the_best_and_the_last_disagree_every_form_says_so(cli):
    for env in "catcher", "snake":
        write_scored(10, 1, {"env.name": env})
        write_scored(8, 6 if env == "snake" else 1, {"env.name": env, "agent.name": "ppo"})
    said = "By the last (--score last): across environments, ppo would lead instead of dqn; on snake, ppo"
    for _ in range(2):  # the second replaces the first's files
        rlrun.report(out=["t.md", "t.tex"])
    assert said in Path("t.md").read_text() and said in Path("t.tex").read_text()
    assert "% Caution: too few seeds." in Path("t.tex").read_text()
    assert "dqn would lead instead of ppo" in facts(score="last")["cautions"][0]["text"]
    assert "best_and_last" not in kinds(facts(where=["env=catcher"]))  # a tie is no other winner
    write_scored(10, 9, {"env.name": "snake", "agent.name": "sac"})
    assert "best_and_last" not in kinds(facts(where=["env=snake"]))


def test_differences_from_a_baseline_are_those_worked_by_hand(cli):
    write_study()
    report = facts(baseline="dqn")
    ppo, dqn = report["environments"][0]["ranking"]
    assert ppo["difference"] == {
        "value": pytest.approx(1700 / 3),
        "low": pytest.approx(200, abs=70),
        "high": pytest.approx(880, abs=70),
    }
    assert (dqn["baseline"], dqn["difference"]) == (True, None)
    assert report["aggregate"]["methods"][0]["difference"]["value"] == pytest.approx(0.75 - 0.5)
    assert "| snake, vs dqn | -2.33 [" in Path("t.md").read_text()
    with Path("t.csv").open(newline="") as file:
        assert [row["difference"][:5] for row in csv.DictReader(file)] == ["566.6", "", "", "-2.33"]
    assert "Give one of these labels: 'ppo' and 'dqn'" in cli("report", "--baseline", "sac", status=2)
    assert "several" in cli("report", "--baseline", "train.steps=300", status=2)


def test_a_reference_leaves_a_learner_its_interval_and_two_references_have_none(cli):
    for env in "catcher", "snake":
        write_seeds([1, 3], {"env.name": env})
        for agent, score in ("random", 0), ("controller", 9):
            write_run(score, {"env.name": env, "agent.name": agent}, examination={"learns": False})
    report = facts(baseline="random")
    controller, dqn, _ = report["environments"][0]["ranking"]
    assert controller["difference"] == {"value": 9, "low": None, "high": None}
    assert dqn["difference"] == {"value": 2, "low": 1, "high": 3}
    references = facts(where=["agent=random,controller"])
    assert references["aggregate"]["verdict"]["kind"] == "close"
    assert references["environments"][0]["verdict"]["title"] == "Not tested"  # no episode's score is stored


def write_ablation():
    for env in "catcher", "snake":
        write_run(1, {"env.name": env})
        for alpha, score in (0.9, 3), (0, 2):
            write_run(score, {"env.name": env, "agent.name": "mine", "agent.alpha": alpha})


LABELS = "snake: Snake\nagent=dqn: No\nagent.alpha=0.0: Sans α\nmine: Ours\n"  # noqa: RUF001


@pytest.mark.parametrize("encoded", [LABELS.encode(), LABELS.replace("\n", "\r\n").encode("utf-8-sig")])
def test_labels_name_and_order_methods_and_environments(cli, encoded):
    write_ablation()
    Path("labels.yaml").write_bytes(encoded)
    said = cli("report", "--labels", "labels.yaml", "--baseline", "No", "--out", "t.md")
    names = ["No", "Sans α", "Ours"]  # noqa: RUF001
    header, _, snake, *_ = Path("t.md").read_text("utf-8").splitlines()
    assert (header, snake) == (f"| Environment | {' | '.join(names)} |", "| Snake | 1.00 | 2.00 | **3.00** |")
    with Path("t.csv").open(newline="", encoding="utf-8") as file:
        rows = [(row["environment"], row["rank"], row["setting"]) for row in csv.DictReader(file)]
    assert rows[:3] == [("Snake", rank, name) for rank, name in zip("321", names, strict=True)]
    assert [line.split()[0] for line in said.splitlines()[:5]] == ["Snake", "rank", "3", "2", "1"]


def test_methods_that_share_a_label_stay_apart_and_one_that_matches_nothing_is_named(cli):
    write_ablation()
    with pytest.warns(UserWarning, match="Nothing here matches 'agent=sac'"):
        report = facts(labels={"mine": "Ours", "agent=sac": "SAC", "dqn": None})
    assert [row["method"] for row in report["aggregate"]["methods"]] == [
        "Ours agent.alpha=0.9",
        "Ours agent.alpha=0",
        "dqn",
    ]


def test_narrowing_the_runs_renames_no_method(cli):
    write_ablation()
    labels = {"mine": "Ours", "agent.alpha=0": "Ablation", "env=snake": "Snake"}
    report = facts(labels=labels, where=["agent.alpha=0"])
    assert [(each["name"], each["winner"]) for each in report["environments"]] == [
        ("Snake", "Ablation"),
        ("catcher", "Ablation"),
    ]
    with pytest.raises(rlrun.UserError, match="both match"):
        facts(labels=labels | {"agent.lr=0.1": "Slow"})


def test_a_method_that_was_tuned_for_each_environment_is_pointed_out(cli):
    for env, rate in ("catcher", 0.1), ("snake", 0.2):
        write_run(1, {"env.name": env, "agent.lr": rate}, overrides=[f"agent.lr={rate}"])
        write_run(2, {"env.name": env, "agent.lr": rate, "agent.name": "ppo"}, overrides=["agent=ppo"])
    (caution,) = [each for each in facts()["cautions"] if each["kind"] == "tuned_by_environment"]
    assert caution["text"].endswith(": dqn (agent.lr).")


def test_the_leader_and_the_baseline_are_shown_among_many_methods(cli):
    for env, rate in itertools.product(["catcher", "snake"], range(12)):
        write_run(rate or -5050, {"env.name": env, "agent.lr": rate})
    labels = {f"agent.lr={rate}": f"M{rate}" for rate in [*range(1, 12), 0]}
    shown = [row["method"] for row in facts(labels=labels, baseline="M0")["aggregate"]["profiles"]]
    assert shown == ["M1", "M2", "M3", "M4", "M5", "M6", "M11", "M0"]


@pytest.mark.parametrize(
    ("flag", "text", "message"),
    [
        ("--labels", "dqn:DQN", "with a space after the colon"),
        ("--labels", "dqn: A\ndqn: B", "line 2: dqn is there twice"),
        ("--labels", "dqn: [a]", "line 1: the name for dqn should be text"),
        ("--labels", "dqn: ppo", "two methods the name ppo"),
        ("--labels", "dqn: a: b", "line 1, is not YAML"),
        ("--normalise", "catcher: [0, 1]", "no scores for snake"),
        ("--normalise", "catcher: [1,5, 2,5]", "needs two different numbers"),
        ("--normalise", "catcher: [9, 1]", "worse score first"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, flag, text, message):
    write_study({key: scores[:1] for key, scores in SCORES.items()})
    Path("given.yaml").write_text(text)
    assert message in cli("report", flag, "given.yaml", status=2)
    assert not list(Path().glob("report*"))


def test_scores_are_normalised_from_random_play_where_a_run_beats_it(cli):
    for env, floor in ("catcher", 1.75), ("snake", 20), ("pong", None):
        write_scored(11.75, 0, {"env.name": env}, floor)
        write_scored(14.25, 0, {"env.name": env, "agent.name": "ppo"}, floor)
    aggregate = facts()["aggregate"]
    assert [each["zero"] for each in aggregate["normalisation"].values()] == [1.75, 11.75, 11.75]
    assert aggregate["methods"][1]["iqm"] == pytest.approx(0.8 / 3)
    for said in (
        "On catcher, normalised scores run from random play",
        "no run beats",
        "no score of random play",
    ):
        assert said in Path("t.md").read_text()
    assert facts(normalise="runs")["aggregate"]["methods"][1]["iqm"] == 0
    assert "Did you mean random?" in cli("report", "--normalise", "randon", status=2)


def test_reference_scores_may_be_passed_and_serve_one_method_too(cli):
    write_study()
    Path("human.yaml").write_text("catcher: [100, 3e2]\nsnake: [0, 2]\npong: [0, 1]")
    aggregate = facts(normalise="human.yaml", where=["agent=dqn"])["aggregate"]
    # The scores are -.5, .5, 1.5 and .5, 1.5, 2.5.
    assert (aggregate["methods"][0]["iqm"], aggregate["thresholds"][::50]) == (1, [-0.5, 2.5])
    with pytest.warns(UserWarning, match="no effect"):
        facts(normalise={"snake": (0, 2)}, where=["env=snake"])


def test_a_label_has_no_wrappers_json(cli):
    shared = {"_target_": "my.wrappers.Clip", "low": -1, "high": 1}
    for weight in 0.1, 0.5:
        write_run(
            weight, {"env.wrappers": [shared, {"_target_": "my.wrappers.Toll", "weight": weight, "n": 2}]}
        )
    for size in 2, 4:
        stack = {"_target_": "gymnasium.wrappers.FrameStackObservation", "stack_size": size}
        write_run(size, {"env.name": "snake", "env.wrappers": [stack]})
    report = facts()
    names = ["catcher wrappers=Toll(weight=0.1)", "catcher wrappers=Toll(weight=0.5)", "snake"]
    assert [each["name"] for each in report["environments"]] == names
    assert (
        report["environments"][2]["ranking"][0]["setting"]
        == "env.wrappers=FrameStackObservation(stack_size=4)"
    )
    assert "_target_" not in Path("t.md").read_text()


@pytest.mark.parametrize(
    "values",
    [
        [["a.X", "b.Y"], ["b.Y", "a.X"], ["c.X", "b.Y"], []],
        [[{"_target_": "a.X", "weights": list(range(30 + more))}] for more in range(3)],
        [[{"_target_": "a.X", "inner": {"_target_": name}} for name in "ab"], ["a.X"], None],
    ],
)
def test_different_values_have_different_short_texts(values):
    texts = short_texts("env.wrappers", values).values()
    assert len(set(texts)) == len(values) and max(map(len, texts)) < 50 and "{" not in "".join(texts)


def test_an_added_wrapper_does_not_read_as_a_replacement():
    assert list(short_texts("env.wrappers", [["a.A", "a.B"], ["a.A"]]).values()) == ["A+B", "A"]


def test_a_large_score_does_not_round_the_best_to_zero(cli):
    write_run(0.0002), write_run(-5050, {"agent.lr": 1})
    facts()
    assert "**0.00020**" in Path("t.md").read_text()


def test_a_narrow_interval_is_not_rounded_away(cli):
    write_seeds([237.9, 239.1])
    facts()
    assert "**238.5** [237.9, 239.1]" in Path("t.md").read_text()


def test_a_sweeps_cost_is_minimised_whichever_episodes_it_is_from(cli):
    write_sweep({"1": [5, 7], "2": [1, 3]}, "final/cost_sum", "minimise")
    write_scored(1, 1, costs=(9, 9))
    assert facts(score="last/cost_sum")["direction"] == "minimise"


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_letters_that_the_font_lacks_give_one_message(cli):
    write_study()
    Path("labels.yaml").write_text("dqn: 学習\nppo: नीति\nsnake: Змейка", encoding="utf-8")
    cli("report", "--labels", "labels.yaml", *(f"--out=f.{kind}" for kind in ("pdf", "png", "html", "tex")))
    assert cli.stderr.count("Warning") == 1 and "lacks the characters 学習नीति," in " ".join(
        cli.stderr.split()
    )
    assert "XeLaTeX" in Path("f.tex").read_text("utf-8")


@pytest.mark.slow
def test_the_whole_ranking_is_in_view_at_every_width(cli):
    from playwright.sync_api import sync_playwright

    for number, seed in np.ndindex(3, 2):
        keys = {f"agent.exploration_{name}": 0.000123 * number for name in "abcde"} | {"seed": seed}
        score = -1_234_567 * (number + seed / 3)
        write_scored(score, score, keys | {"env.name": "pong"}, costs=(score, 0))
        write_scored(seed, 0, {"env.name": "snake", "seed": seed, "agent.note": f"{MARKUP}{number}"})
    cli("report", "--out", "search.html", "--where", "env=pong", "--baseline", "agent.exploration_a=0")
    cli("report", "--out", "plain.html", "--where", "env=snake")
    cli("report", "--out", "across.html")
    beyond = """all => all.filter(each => each.getBoundingClientRect().right >
        each.closest('.wide, .panels').getBoundingClientRect().right + 0.5).length"""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        for name in "search.html", "plain.html", "across.html":
            tab.goto(Path(name).resolve().as_uri())
            assert "cost_sum" in tab.locator(".metrics").first.inner_text()
            cells = tab.locator(".ranking td, .ranking .strip, #methods td, .metrics td")
            for width in [*range(320, 1500, 60), 841, 1020, 1366]:
                tab.set_viewport_size({"width": width, "height": 800})
                assert cells.evaluate_all(beyond) == 0, (name, width)
                assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), (name, width)
