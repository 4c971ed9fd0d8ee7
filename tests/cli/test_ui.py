"""MLflow as users meet it: in a browser."""

import json
import shutil
import signal

import psutil
import pytest

from tests.commands import TINY, all_gone, finish, run_json, spawn, wait_until

pytestmark = pytest.mark.slow


def test_the_link_opens_on_the_run_its_curves_and_its_video_after_a_move(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    run_json("train", *TINY, "tracking.video_frames=50", cwd=tmp_path)
    shutil.move(tmp_path / "outputs", tmp_path / "moved, é=1")
    server = spawn("ui", "output_dir=moved, é=1", "--json", cwd=tmp_path)
    try:
        url = json.loads(server.stdout.readline())["url"]
        assert url.startswith("http://127.0.0.1:")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1700, "height": 1000})
            page.route(
                lambda address: not address.startswith(("http://127.0.0.1", "blob:")),
                lambda route: route.abort(),
            )
            page.set_default_timeout(120_000)
            page.goto(url)
            page.get_by_role("link", name="dqn-flappybird-seed0").click()
            page.get_by_role("tab", name="Model metrics").click()
            page.wait_for_selector(".js-plotly-plot .scatterlayer path", state="attached")
            expect(page.get_by_text("eval/return_mean").first).to_be_attached(timeout=120_000)
            page.screenshot(path=tmp_path / "curves.png")
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("video.mp4").first.click()
            page.wait_for_function("document.querySelector('video')?.videoWidth === 288")
            page.screenshot(path=tmp_path / "video.png")
    finally:
        helpers = psutil.Process(server.pid).children(recursive=True)
        server.send_signal(signal.SIGTERM)
        finish(server, 143)
    wait_until(lambda: all_gone(helpers))
