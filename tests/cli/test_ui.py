"""MLflow as users meet it: in a browser, and as a server."""

import json
import shutil
import signal

import psutil
import pytest

from tests.commands import TINY, all_gone, client, finish, mlflow_server, run_json, spawn, wait_until

pytestmark = pytest.mark.slow


def test_the_link_opens_on_the_run_its_curves_and_its_video(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    run_json("train", *TINY, "tracking.video_frames=50", cwd=tmp_path)
    server = spawn("ui", "--json", cwd=tmp_path)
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


def test_a_run_logs_to_a_server(tmp_path):
    with mlflow_server(tmp_path) as uri:
        result = run_json("train", *TINY, f"tracking.uri={uri.replace('//', '//me:secret@')}", cwd=tmp_path)
        run = client(uri).get_run(result["run_id"])
        assert run.info.status == "FINISHED"
        assert run.data.metrics["final/return_mean"] == result["eval"]["return_mean"]
    assert list(tmp_path.glob("server-artifacts/**/best.safetensors"))
    artifacts = {path.name: path.read_bytes() for path in tmp_path.glob("server-artifacts/**/*.*")}
    assert {"config.yaml", "run.json"} <= artifacts.keys()
    assert [name for name, content in artifacts.items() if b"secret" in content] == []
    assert not (tmp_path / "outputs" / "mlflow.db").exists()
