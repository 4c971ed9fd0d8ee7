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

import rlrun
from rlrun.runs.folder import RunFolder
from tests.commands import TINY, all_gone, client, finish, mlflow_server, spawn, wait_until
from tests.sweeps.faulty import assert_no_metric_lost

pytestmark = pytest.mark.slow
SWEEP = ["-m", "env=catcher", *TINY, "agent.lr=1e-3,3e-3", "seed=0,1", "sweep.jobs=1"]
SCORE = "metrics.`final/return_mean`"
SEARCH = ["sweep.trials=2", "sweep.seeds=1", "sweep.leaders=1", "sweep.prune=false"]
NAME = "attributes.`Run Name`"
RATE, STEPS, STAGE = "params.`agent.lr`", "params.`train.steps`", "tags.`sweep.stage`"
LONG_NOTE = "A note so long that it pushes the links under the fade. " * 5


@contextlib.contextmanager
def new_browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # These flags keep the browser on loopback. A route would too, but it turns the cache off.
        flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        context = browser.new_context(viewport={"width": 1800, "height": 1000})
        context.set_default_timeout(120_000)
        yield context.new_page()


def column(page, name):
    """Its cells, from the top."""
    (cells := page.locator(f'.ag-cell[col-id="{name}"]')).first.wait_for()
    found = cells.evaluate_all("all => all.map(each => [each.getBoundingClientRect().top, each.innerText])")
    return [text.rpartition("\n")[2] for _, text in sorted(found)]  # a name comes after its colour


def rows(page, *names):
    return list(zip(*(column(page, name) for name in names), strict=True))


def wait_for_rows(page, count):
    from playwright.sync_api import expect

    expect(page.locator(f'.ag-cell[col-id="{SCORE}"]')).to_have_count(count, timeout=120_000)


def assert_scores_are_shown(page, scores, others=0):
    """`others` is the number of rows that have no score."""
    wait_for_rows(page, len(scores) + others)
    shown = [float(text) for text in column(page, SCORE)[: len(scores)]]
    assert shown == pytest.approx(sorted(scores, reverse=True))
    assert {"0.001", "0.003"} <= set(column(page, RATE))


def scores_of(results):
    return [result["eval"]["return_mean"] for result in results]


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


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
            assert_scores_are_shown(page, scores_of(sweep["runs"]))


@contextlib.contextmanager
def rlrun_ui(*words, cwd):
    """Yields the links that the command prints."""
    server = spawn("ui", *words, "--json", cwd=cwd)
    try:
        yield json.loads(server.stdout.readline())
    finally:
        helpers = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(signal.SIGTERM)
        finish(server, 143)
    wait_until(lambda: all_gone(helpers))


def test_the_views_hold_wherever_the_user_goes_in_a_store_that_was_moved(tmp_path, cli):
    """One test with several walks, so that they share a store and a server however the suite is split."""
    cli("train", *TINY, "tracking.video_frames=50")
    run = cli("resume", "latest", "train.steps=4000", "--json")
    words = ["train", "-m", *TINY, "sweep.jobs=1", "--json"]
    search = cli(*words, "env=catcher", "sweep=random", "agent.lr=choice(1e-3,3e-3)", *SEARCH)
    grid = cli(*words, "env=catcher,snake", "agent.lr=1e-3,3e-3", "seed=0,1", f"tracking.note={LONG_NOTE}")
    shutil.move(tmp_path / "outputs", tmp_path / "moved, é=1")
    scores = [*scores_of([run, *search["runs"], *grid["runs"]]), search["best"]["score"]]

    with rlrun_ui("output_dir=moved, é=1", cwd=tmp_path) as links, new_browser() as page:
        assert links["url"].startswith("http://127.0.0.1:")
        page.goto(links["url"])
        walk_away_and_back(page, lambda page: assert_scores_are_shown(page, scores, others=1))
        assert ("dqn-flappybird-seed0", "4000") in rows(page, NAME, STEPS)
        walk_through_a_search(page, search)
        walk_through_a_grid(page, grid, links)
        walk_with_changes_to_the_view(page, links["url"], tmp_path / "moved, é=1")


def walk_away_and_back(page, assert_is_whole):
    from playwright.sync_api import expect

    assert_is_whole(page)
    page.reload()
    assert_is_whole(page)
    link(page, "dqn-flappybird-seed0").click()
    page.get_by_role("tab", name="Overview").wait_for()
    page.go_back()
    assert_is_whole(page)
    with page.context.new_page() as tab:
        tab.goto(page.url)
        assert_is_whole(tab)

    link(page, "dqn-flappybird-seed0").click()
    page.get_by_role("tab", name="Model metrics").click()
    page.wait_for_selector(".js-plotly-plot .scatterlayer path", state="attached")
    expect(page.get_by_text("eval/return_mean").first).to_be_attached(timeout=120_000)
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("video.mp4").first.click()
    page.wait_for_function("document.querySelector('video')?.videoWidth === 288")
    page.reload()
    page.get_by_role("tab", name="Overview").wait_for()
    link(page, "Runs").last.click()  # the breadcrumb
    assert_is_whole(page)

    page.evaluate("localStorage.clear(), sessionStorage.clear()")
    page.goto(page.url.partition("#")[0])
    link(page, "rlrun").first.click()
    assert_is_whole(page)


def walk_through_a_search(page, search):
    everything = len(column(page, SCORE))
    assert float(dict(rows(page, NAME, SCORE))["random-dqn-catcher"]) == pytest.approx(
        search["best"]["score"]
    )
    page.get_by_role("button", name="Views").click()
    with page.expect_event("load"):
        page.get_by_role("menu").get_by_text("random-dqn-catcher").click()
    wait_for_rows(page, 4)
    jobs = [("0", "search"), ("0", "search"), ("1", "confirm"), ("2", "score")]
    assert sorted(rows(page, "params.`seed`", STAGE)) == jobs
    link(page, "Runs").first.click()  # in the sidebar
    wait_for_rows(page, everything)
    assert set(jobs) <= set(rows(page, "params.`seed`", STAGE))


def walk_through_a_grid(page, grid, links):
    from playwright.sync_api import expect

    link(page, "grid-dqn").click()
    page.get_by_test_id("truncation-gradient").wait_for()
    winners = link(page, "Winner").or_(link(page, "First of equals"))
    with page.expect_popup() as opened:
        box = winners.last.bounding_box()
        page.mouse.click(box["x"] + 5, box["y"] + 5)  # a locator's click would scroll the link clear
    folder = grid["best_by_environment"]["snake"]["folder"]
    assert next(run["run_id"] for run in grid["runs"] if run["run_dir"].endswith(folder)) in opened.value.url
    opened.value.close()
    charts = link(page, "charts").evaluate_all("links => links.map(link => link.href)")
    assert charts == [links["sweep_url"], links["sweep_urls"]["snake"]]
    page.goto(link(page, "Report").evaluate("link => link.href"))
    preview = page.frame_locator("iframe")
    preview.get_by_text("The table as CSV").first.click()
    expect(preview.locator("pre").first).to_contain_text("rank,setting,objective")

    page.goto(charts[1])
    snakes = [run for run in grid["runs"] if "env=snake" in run["overrides"]]
    rates = [-3 if "agent.lr=0.001" in run["overrides"] else -2.5229 for run in snakes]
    for go in (lambda: None), page.reload:
        go()
        against = page.locator(".js-plotly-plot", has_text="log10 agent.lr").first
        expect(against.locator(".scatterlayer .point")).to_have_count(4, timeout=120_000)
        x, y, colours = against.evaluate("({ data: [{ x, y, marker }] }) => [x.map(Number), y, marker.color]")
        assert sorted(zip(x, y, strict=True)) == sorted(zip(rates, scores_of(snakes), strict=True))
        assert len(set(colours)) == len(set(zip(x, colours, strict=True))) == 2


def walk_with_changes_to_the_view(page, url, outputs):
    page.goto(url)
    page.locator(f'.ag-header-cell[col-id="{RATE}"]').click()
    page.wait_for_url(re.compile("orderByKey=params"))
    (search := page.get_by_placeholder("metrics.rmse")).fill("params.`env.name` = 'snake'")
    search.press("Enter")
    wait_for_rows(page, 4)
    page.get_by_role("button", name="Columns").first.click()
    for name in "agent.gamma", "train.steps":  # one comes, and one goes
        page.get_by_placeholder("Search columns").fill(name)
        page.get_by_test_id("column-selector-tree").get_by_text(name, exact=True).click()
    gamma = "params.`agent.gamma`"
    before = rows(page, SCORE, RATE, gamma)
    # A later run varies another setting, whose column joins those that the user has chosen.
    rlrun.train([*TINY, "agent.batch_size=16", f"output_dir='{outputs}'"])
    page.reload()
    assert rows(page, SCORE, RATE, gamma) == before and len(column(page, "params.`agent.batch_size`")) == 4
    assert [rate for _, rate, _ in before] == ["0.003", "0.003", "0.001", "0.001"]
    assert page.locator(f'[col-id="{STEPS}"]').count() == 0
