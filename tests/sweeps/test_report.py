"""`rlrun report`, on folders written here as training writes them."""

import base64
import csv
import html
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rlrun.config.layers import changed
from rlrun.runs.folder import RunFolder
from tests.commands import TINY, run_json

CONFIG = {
    "name": "run",
    "preset": None,
    "seed": 0,
    "env": {"name": "catcher"},
    "agent": {"name": "dqn", "lr": 0.1},
    "train": {"steps": 300},
    "eval": {"seed": 0},
    "tracking": {"uri": None, "experiment": "rlrun"},
}
MARKUP = "=<img src=x onerror=alert(1)><script>alert(2)</script>$\\nope$"


def write_run(score, changes=(), status="finished", **info):
    runs = Path("outputs/runs").resolve()
    folder = RunFolder(runs / f"{len(list(runs.glob('*'))):03}")
    with folder.creating(changed(CONFIG, dict(changes)), status=status, steps=300, **info):
        for step in (100, 200, 300):
            folder.log(step, {"eval/return_mean": score * step / 300})
        folder.log(300, {"final/return_mean": score})
    return folder


def write_seeds(scores, changes=()):
    return [write_run(score, {"seed": seed, **dict(changes)}) for seed, score in enumerate(scores)]


def kinds(report):
    return {caution["kind"] for caution in report["cautions"]}


def page(report):
    return Path(report["report"]).read_text(encoding="utf-8")


def test_runs_are_grouped_ranked_and_tabled(cli):
    for seed, score in enumerate([0, 4, 5, 6, 1000]):  # the best mean, but not the best IQM
        write_run(score, {"seed": seed, "name": f"n{seed}", "eval.seed": seed, "tracking.every": seed})
    write_seeds([-1, 5, 7, 9, 10], {"agent.lr": 0.2})
    report = cli("report", "--json")
    assert [(row["setting"], row["seeds"], row["iqm"]) for row in report["ranking"]] == [
        ("agent.lr=0.2", 5, 7),
        ("agent.lr=0.1", 5, 5),
    ]
    assert report["ranking"][1]["chance_leader_wins"] == pytest.approx((0 + 2.5 + 4 + 4 + 4) / 25)
    assert (report["verdict"]["kind"], kinds(report)) == ("close", set())
    with Path("report.csv").open(newline="") as file:
        assert [(row["agent.lr"], row["mean"]) for row in csv.DictReader(file)] == [
            ("0.2", "6.0"),
            ("0.1", "203.0"),
        ]
    first = page(report)
    assert base64.b64encode(Path("report.csv").read_bytes()).decode() in first
    assert "Too close to call" in cli("report")
    assert page(report) == first


@pytest.mark.parametrize(("seeds", "verdict"), [(1, "few_seeds"), (4, "few_seeds"), (5, "clear")])
def test_a_lead_is_clear_only_on_enough_seeds(cli, seeds, verdict):
    write_seeds(range(seeds))
    write_seeds(range(10, 10 + seeds), {"agent.lr": 0.2})
    report = cli("report", "--json")
    assert report["verdict"]["kind"] == verdict
    assert ("Too few seeds to tell" in page(report)) == ("few_seeds" in kinds(report)) == (seeds < 5)


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"train.steps": 600}, "budgets"),
        ({"preset": "dqn_catcher"}, "presets"),
        ({"env.name": "snake"}, "environments"),
        ({"env.rewards.loss": -1}, "environments"),
    ],
)
def test_unlike_runs_are_pointed_out(cli, changes, kind):
    write_run(1), write_run(2, changes)
    report = cli("report", "--json")
    assert kinds(report) == {kind, "few_seeds"}
    assert f"Different {kind}" in page(report)
    assert (report["verdict"]["kind"] == "incomparable") == (kind == "environments")


def test_a_label_leaves_out_what_the_agent_brings(cli):
    write_run(3), write_run(2, {"agent.lr": 0.2})
    write_run(1, {"agent.name": "ppo", "agent.epochs": 4, "preset": "ppo_catcher"})
    labels = [row["setting"] for row in cli("report", "--json")["ranking"]]
    assert labels == ["agent=dqn agent.lr=0.1", "agent=dqn agent.lr=0.2", "agent=ppo"]


def test_a_seed_counts_once_and_so_does_a_run_named_twice(cli):
    first, second = write_seeds([1, 3])
    report = cli("report", first.path, first.path.name, second.path, "--json")
    assert (report["ranking"][0]["seeds"], report["not_ranked"]) == (2, [])
    write_run(3, {"seed": 1})
    report = cli("report", "--json")
    assert (report["ranking"][0]["seeds"], report["ranking"][0]["iqm"]) == (2, 2)
    assert "repeated_seeds" in kinds(report)


def test_runs_without_a_sound_score_are_listed_apart(cli):
    write_run(1)
    for seed, status in enumerate(["pruned", "failed", "killed", "running"], 1):
        write_run(99, {"seed": seed}, status, error="it diverged" if status == "failed" else None)
    write_run(float("nan"), {"seed": 5})
    (write_run(99, {"seed": 6}).path / "config.yaml").write_text("[")
    report = cli("report", "--json")
    assert [(row["seeds"], row["iqm"]) for row in report["ranking"]] == [(1, 1)]
    statuses = [run["status"] for run in report["not_ranked"]]
    assert statuses == ["pruned", "failed", "unfinished", "unfinished", "no score", "unreadable"]
    assert "lost_seeds" in kinds(report)
    assert "it diverged" in page(report)
    assert "Nothing to rank" in cli("report", "002")


def write_hostile_runs():
    for score in range(4):
        values = {"name": MARKUP, "agent.note": f"{MARKUP}{score % 2}", "agent.lr": score, "=key": score // 2}
        write_run(-score, values, tags={MARKUP: MARKUP})
    write_run(0, {"name": MARKUP}, "failed", error=MARKUP)


def test_names_tags_and_values_stay_text(cli):
    write_hostile_runs()
    text = page(cli("report", "--json"))
    assert "<script" not in text and "<img src=x" not in text
    assert f"{MARKUP}={MARKUP}" in html.unescape(text)
    pictures = [base64.b64decode(data) for data in re.findall(r"svg\+xml;base64,([\w+/=]+)", text)]
    words = [word for picture in pictures for word in ElementTree.fromstring(picture).itertext()]
    assert any("=<img src=x" in word for word in words)
    with Path("report.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[1]["runs"], rows[1]["agent.note"], rows[1]["iqm"]) == (f"'{MARKUP}", f"'{MARKUP}1", "-1.0")
    assert not [cell for row in rows for cell in [*row, *row.values()] if cell.startswith("=")]


def test_dollars_are_not_mathematics_and_no_stored_class_is_imported(cli, monkeypatch):
    Path("own_agent.py").write_text("class Agent: ...")
    monkeypatch.syspath_prepend(Path.cwd())
    for score in range(4):
        write_run(score, {"agent._target_": "own_agent.Agent", "agent.note": f"$\\no{score}$"})
    pictures = re.findall(r"svg\+xml;base64,([\w+/=]+)", page(cli("report", "--json")))
    assert any(b"$\\no3$</text>" in base64.b64decode(picture) for picture in pictures)
    assert "own_agent" not in sys.modules


def test_the_table_replaces_only_an_earlier_table(cli):
    write_run(1)
    Path("ranking.csv").write_text("rank,trial\n")
    for _ in range(2):
        assert Path(cli("report", "--out", "ranking.html", "--json")["csv"]).name == "ranking-2.csv"
    assert Path("ranking.csv").read_text() == "rank,trial\n"


def test_bad_input_is_refused(cli):
    assert "no runs" in cli("report", status=2)
    write_run(1)
    assert "no run 'nope'" in cli("report", "nope", status=2)
    assert "output_dir" in cli("report", "outputdir=x", status=2)
    assert ".html" in cli("report", "--out", "report.csv", status=2)
    assert "cannot be written" in cli("report", "--out", "outputs/runs/000/run.json/a.html", status=2)
    assert not list(Path().glob("report*"))
    Path("outputs").rename("a=b")
    assert (
        cli("report", "output_dir=a=b", "--json")["ranking"]
        == cli("report", "a=b/runs/000", "--json")["ranking"]
    )


@pytest.mark.slow
def test_a_real_sweep_ends_with_its_report(tmp_path):
    words = ["train", "-m", "env=catcher", "agent=random", "env.frame_skip=1,2", "sweep.jobs=1", *TINY]
    sweep = run_json(*words, cwd=tmp_path)
    folder = Path(sweep["sweep_dir"])
    assert sweep["best"]["command"] in html.unescape((folder / "report.html").read_text(encoding="utf-8"))
    with (folder / "report.csv").open(newline="") as file:
        scores = {row["setting"]: float(row["iqm"]) for row in csv.DictReader(file)}
    assert scores == {row["setting"][0]: row["search"] for row in sweep["ranking"]}


@pytest.mark.slow
def test_in_a_browser(cli):
    from playwright.sync_api import sync_playwright

    write_hostile_runs()
    report, events = cli("report", "--json"), []
    address = Path(report["report"]).as_uri()
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        tab.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
        tab.on("console", lambda message: events.append(message.text))
        tab.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        tab.goto(address)
        assert events == [address]
        # Three keys against the score, the curves together, and each of the four alone.
        assert tab.locator("img").evaluate_all("all => all.map(each => each.naturalWidth > 0)") == [True] * 8
        assert MARKUP in tab.locator("#ranking").inner_text()
        assert tab.locator("#verdict").bounding_box()["y"] < 200
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        tab.get_by_text("The table as CSV").click()
        with tab.expect_download() as download:
            tab.get_by_text("Download the table").click()
        assert download.value.path().read_bytes() == Path(report["csv"]).read_bytes()
