"""Reports across environments, and figures and tables for a paper."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

import rlrun
from tests.sweeps.test_report import MARKUP, kinds, page, write_run, write_seeds
from tests.sweeps.test_report_sweeps import write_sweep

# Normalised, these are dqn 0, .2, .4 and .6, .8, 1; and ppo .4, .9, 1 and 0, .7, 1.
SCORES = {
    ("catcher", "dqn"): [0, 200, 400],
    ("catcher", "ppo"): [400, 900, 1000],
    ("snake", "dqn"): [1, 3, 5],
    ("snake", "ppo"): [-5, 2, 5],
}


def write_study(scores=SCORES, **more):
    for (env, agent), values in scores.items():
        write_seeds(values, {"env.name": env, "agent.name": agent, "agent.lr": len(env), **more})


def test_each_environment_has_its_winner_and_the_aggregates_are_those_worked_by_hand(cli):
    write_study()
    report = cli("report", "--json")
    assert [(each["name"], each["winner"]) for each in report["environments"]] == [
        ("catcher", "ppo"),
        ("snake", "dqn"),
    ]
    aggregate = report["aggregate"]
    assert aggregate["normalisation"]["snake"] == {"zero": -5, "one": 5}
    assert [(row["method"], row["iqm"]) for row in aggregate["methods"]] == [
        ("ppo", pytest.approx((0.4 + 0.7 + 0.9 + 1) / 4)),
        ("dqn", pytest.approx((0.2 + 0.4 + 0.6 + 0.8) / 4)),
    ]
    (improvement,) = aggregate["improvement"]
    assert (improvement["method"], improvement["probability"]) == (
        "ppo",
        pytest.approx((8.5 / 9 + 3.5 / 9) / 2),
    )
    half = aggregate["thresholds"].index(0.5)
    assert [row["share"][half] for row in aggregate["profiles"]] == pytest.approx([4 / 6, 3 / 6])
    assert aggregate["verdict"]["kind"] == "few_seeds" and "budgets" not in kinds(report)
    assert "Across environments" in page(report) and "Across environments" in cli("report")


def test_a_lead_on_every_environment_is_clear(cli):
    write_study(
        {
            (env, agent): [base + seed for seed in range(5)]
            for env in "ab"
            for agent, base in [("dqn", 0), ("ppo", 9)]
        }
    )
    assert cli("report", "--json")["aggregate"]["verdict"]["kind"] == "clear"


def test_a_method_is_what_was_typed_whatever_the_presets_give(cli):
    for env, tuned in ("catcher", 0.1), ("snake", 0.2):
        write_run(1, {"env.name": env, "agent.lr": tuned}, overrides=["agent=dqn", f"env={env}"])
        write_run(2, {"env.name": env, "agent.lr": 0.5}, overrides=[f"env={env}", "agent.lr=0.5"])
    assert [row["method"] for row in cli("report", "--json")["aggregate"]["methods"]] == [
        "agent.lr=0.5",
        "dqn",
    ]


def test_a_method_that_lacks_an_environment_is_left_out_and_where_narrows(cli):
    write_study(SCORES | {("snake", "a2c"): [99]})
    report = cli("report", "--json")
    assert [row["method"] for row in report["aggregate"]["methods"]] == ["ppo", "dqn"]
    assert "incomplete_methods" in kinds(report) and report["aggregate"]["normalisation"]["snake"]["one"] == 5
    assert "no_aggregates" in kinds(cli("report", "--where", "agent=a2c,dqn", "--json"))
    narrow = rlrun.report(where={"env": ["snake", "pong"], "seed": 0}, out="snake.md")
    assert [row["iqm"] for row in narrow["ranking"]] == [99, 1, -5] and narrow["aggregate"] is None


def test_several_sweeps_keep_the_objective_that_they_share(cli):
    write_sweep({"1": [5, 7]}, "train/loss", "minimise")
    write_sweep({"2": [1, 3]}, "train/loss", "minimise", name="other")
    report = cli("report", "search", "other", "--json")
    assert (report["objective"], [row["iqm"] for row in report["ranking"]]) == ("train/loss", [2, 6])
    assert [each["sweep"] for each in cli("report", "--where", "agent.lr=2", "--json")["winners"]] == [
        "other"
    ]


def test_a_one_key_sweep_says_what_is_ranked_plots_the_key_and_says_nothing_twice(cli):
    write_sweep({"1": [5, 7], "2": [1, 3]})
    text = page(cli("report", "--json"))
    assert "best checkpoint" in text and 'alt="The score against agent.lr"' in text
    assert "importance" not in text.partition("<body>")[2]
    assert text.count('<section class="card') == 2 and text.count("Too few seeds") == 1


def test_tables(cli):
    write_study({(env, agent.replace("dqn", "a_b|c%")): values for (env, agent), values in SCORES.items()})
    cli("report", "--out", "t.tex", "--out", "t.md")
    tex, markdown = (Path(name).read_text().splitlines() for name in ("t.tex", "t.md"))
    assert tex[4] == r"Environment & ppo & a\_b\textbar{}c\% \\"
    assert (
        tex[6] == r"catcher & $\mathbf{767}$ {\scriptsize $[400, 1000]$} & $200$ {\scriptsize $[0, 400]$} \\"
    )
    assert markdown[0] == r"| Environment | ppo | a_b\|c% |"
    assert markdown[3] == "| snake | 0.67 [-5.00, 5.00] | **3.00** [1.00, 5.00] |"
    assert markdown[4].startswith("| Normalised IQM | **0.75** [")


@pytest.mark.slow
@pytest.mark.parametrize("where", [[], ["--where", "env=snake"]])
def test_figures(cli, where):
    write_study(
        {(env, MARKUP if agent == "dqn" else agent): values for (env, agent), values in SCORES.items()}
    )
    cli("report", *where, "--out", "paper/f.PDF", "--out", "f.png")
    pdf = Path("paper/f.PDF").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Type3" not in pdf
    colours = {colour[:3] for _, colour in Image.open("f.png").getcolors(10**6)}
    assert Image.open("f.png").width == 2025 and {(0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00)} <= colours


def test_with_no_score_there_is_no_figure(cli):
    write_run(1, status="failed")
    assert "no figure" in cli("report", "--out", "f.pdf", status=2)


@pytest.mark.slow
def test_it_is_legible_on_a_narrow_screen(cli):
    from playwright.sync_api import sync_playwright

    write_study()
    for lr in range(5):
        write_seeds(
            [lr, 2 * lr], {"agent.lr": lr, "agent.gamma": lr % 2, "agent.tau": lr % 3, "env.name": "pong"}
        )
    cli("report", "--out", "across.html", "--where", "env=snake,catcher")
    cli("report", "--out", "one.html", "--where", "env=pong")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        for name, width in [(name, width) for name in ("across.html", "one.html") for width in (390, 700)]:
            tab.set_viewport_size({"width": width, "height": 800})
            tab.goto(Path(name).resolve().as_uri())
            scales = tab.locator("img").evaluate_all("all => all.map(each => each.width / each.naturalWidth)")
            assert scales and min(scales) > 0.85  # so its text of 12 pixels has 10 or more
            boxes = tab.locator("html, body > .wide")
            assert boxes.evaluate_all("all => all.every(each => each.scrollWidth <= each.clientWidth)")
