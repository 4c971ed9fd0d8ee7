"""MLflow as users meet it: in a browser."""

import contextlib
import json
import re
import shutil
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from rlrun.runs.folder import RunFolder
from tests.commands import TINY, all_gone, client, finish, mlflow_server, run_json, spawn, wait_until
from tests.sweeps.faulty import assert_no_metric_lost

pytestmark = pytest.mark.slow
SWEEP = ["-m", "env=catcher", *TINY, "agent.lr=1e-3,3e-3", "seed=0,1", "sweep.jobs=1"]
SCORE = "metrics.`final/return_mean`"


@contextlib.contextmanager
def new_browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.route(
            lambda address: not address.startswith(("http://127.0.0.1", "blob:")), lambda route: route.abort()
        )
        page.set_default_timeout(120_000)
        yield page


def column(page, name):
    """Its cells, from the top."""
    (cells := page.locator(f'.ag-cell[col-id="{name}"]')).first.wait_for()
    found = cells.evaluate_all("all => all.map(each => [each.getBoundingClientRect().top, each.innerText])")
    return [text for _, text in sorted(found)]


def assert_scores_are_shown(page, results):
    scores = sorted((result["eval"]["return_mean"] for result in results), reverse=True)
    assert [float(text) for text in column(page, SCORE)[: len(scores)]] == pytest.approx(scores)
    assert {"0.001", "0.003"} <= set(column(page, "params.`agent.lr`"))


def assert_files_arrived(store, path, scratch):
    folder = RunFolder(Path(path))
    copy = Path(store.download_artifacts(folder.run_id, "", tempfile.mkdtemp(dir=scratch)))
    files = {*folder.path.glob("[!.]*.*"), *folder.checkpoints.glob("*")} - {
        folder.resume_state,
        folder.mlflow_link,
    }
    assert len(files) > 6
    assert [each for each in files if (copy / each.relative_to(path)).read_bytes() != each.read_bytes()] == []


def test_a_run_and_a_sweep_arrive_whole_at_a_server_and_the_printed_link_shows_the_scores(tmp_path, cli):
    with mlflow_server(tmp_path) as uri:
        run = cli("train", *TINY, "tracking.video_frames=20", f"tracking.uri={uri}", "--json")
        sweep, store = cli("train", *SWEEP, f"tracking.uri={uri}", "--json"), client(uri)
        for path in [sweep["sweep_dir"], *(each["run_dir"] for each in [run, *sweep["runs"]])]:
            assert_files_arrived(store, path, tmp_path)
        assert_no_metric_lost(store, [store.get_run(each["run_id"]) for each in [run, *sweep["runs"]]])
        tags = store.get_run(sweep["sweep_id"]).data.tags
        assert sweep["best"]["command"] == tags["sweep.command"] in tags["mlflow.note.content"]
        with new_browser() as page:
            page.goto(re.search(r"MLflow +(\S+)", cli("resume", "latest"))[1])
            assert_scores_are_shown(page, sweep["runs"])


def test_the_link_opens_on_the_scores_and_leads_to_the_run_its_curves_and_its_video_after_a_move(tmp_path):
    from playwright.sync_api import expect

    run = run_json("train", *TINY, "tracking.video_frames=50", cwd=tmp_path)
    sweep = run_json("train", *SWEEP, cwd=tmp_path)
    shutil.move(tmp_path / "outputs", tmp_path / "moved, é=1")
    server = spawn("ui", "output_dir=moved, é=1", "--json", cwd=tmp_path)
    try:
        url = json.loads(server.stdout.readline())["url"]
        assert url.startswith("http://127.0.0.1:")
        with new_browser() as page:
            page.goto(url)
            assert_scores_are_shown(page, [run, *sweep["runs"]])
            page.get_by_role("link", name="dqn-flappybird-seed0").click()
            page.get_by_role("tab", name="Model metrics").click()
            page.wait_for_selector(".js-plotly-plot .scatterlayer path", state="attached")
            expect(page.get_by_text("eval/return_mean").first).to_be_attached(timeout=120_000)
            page.screenshot(path=tmp_path / "curves.png")
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("video.mp4").first.click()
            page.wait_for_function("document.querySelector('video')?.videoWidth === 288")
            page.screenshot(path=tmp_path / "video.png")

            page.get_by_role("link", name="Runs").last.click()  # the breadcrumb
            assert_scores_are_shown(page, [run, *sweep["runs"]])
            page.get_by_role("link", name="grid-dqn-catcher").click()
            charts, report = (
                page.get_by_role("link", name=name).evaluate("link => link.href")
                for name in ("Charts", "Report")
            )
            page.goto(report)
            preview = page.frame_locator("iframe")
            preview.get_by_text("The table as CSV").click()
            expect(preview.locator("pre")).to_contain_text("rank,setting,objective")
            page.goto(charts)
            against = page.locator(".js-plotly-plot", has_text="final/return_mean").first
            expect(against.locator(".scatterlayer .point")).to_have_count(4, timeout=120_000)
            expect(against.locator(".xtitle")).to_have_text("agent.lr")
    finally:
        helpers = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(signal.SIGTERM)
        finish(server, 143)
    wait_until(lambda: all_gone(helpers))
