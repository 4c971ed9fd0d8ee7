"""`rlrun ui`: MLflow's UI on this store."""

import contextlib
import importlib.metadata
import json
import logging
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from argparse import Namespace
from typing import Any

import psutil

from rlrun.cli.common import Outcome, Parser, only_keys
from rlrun.errors import Interrupted, RunError, UserError
from rlrun.redaction import redacted, without_password
from rlrun.runs.find import all_runs, outputs_of
from rlrun.runs.folder import DAMAGE, RunFolder
from rlrun.tracking import views
from rlrun.tracking.store import (
    chosen_uri,
    follow_move,
    is_server,
    mlflow_environment,
    store_uri,
)
from rlrun.tracking.sweep_layout import SweepLayout
from rlrun.wording import counted

HOST, USUAL_PORT = "127.0.0.1", 5000


def parser() -> Parser:
    parser = Parser(
        "ui",
        f"Serves MLflow's UI on {HOST} until Ctrl-C, and prints a link that opens on the runs.",
        "  rlrun ui\n  rlrun ui output_dir=elsewhere --port 8080",
    )
    parser.add_overrides("output_dir or tracking.uri, as given to train")
    parser.add_argument("--port", type=int, help=f"default: {USUAL_PORT}, or any free port if that is taken")
    return parser


def run(args: Namespace) -> Outcome | None:
    settings = only_keys(args.overrides, ["output_dir", "tracking.uri"])
    outputs = outputs_of(settings)
    chosen, runs = chosen_uri(settings.get("tracking.uri"), outputs), all_runs(outputs)
    there = [run for run in runs if redacted(run.info()["tracking_uri"]) == redacted(chosen) and run.link()]
    uri = store_uri(chosen, outputs)
    if is_server(uri):
        url = without_password(uri)
        url = views.link(url, there[-1].link()["experiment_id"]) if there else url
        return Outcome({"url": url}, f"This store is a server, with a UI of its own: {url}")
    if not chosen and not (outputs / "mlflow.db").exists():
        if runs:
            raise UserError(
                f"{outputs} has runs but no mlflow.db. Name their store with tracking.uri=URI, "
                "or make one here with `rlrun sync --all tracking.uri=null`."
            )
        raise UserError(f"{outputs} holds no runs yet. Start one with `rlrun train`, or add output_dir=PATH.")

    if not chosen:
        try:
            follow_move(outputs)
        except sqlite3.Error as error:
            print(
                f"Warning: if this folder was moved, its artifacts will not show ({error}).", file=sys.stderr
            )
    port = _free_port(args.port)
    address = f"http://{HOST}:{port}"
    command = [sys.executable, "-P", "-m", "mlflow", "ui", f"--host={HOST}", f"--port={port}", "--workers=1"]
    command += ["--backend-store-uri", uri, "--no-serve-artifacts"]
    # An editable install from before this entry point lacks it.
    if importlib.metadata.entry_points(group="mlflow.app", name="rlrun"):
        command += ["--app-name", "rlrun"]
    command += ["--default-artifact-root", (outputs / "artifacts").as_uri()]
    # The store may be anyone's, and the server would fetch its artifacts with the user's credentials.
    environment = {
        name: value for name, value in mlflow_environment().items() if not name.startswith("MLFLOW_TRACKING_")
    }
    signal.signal(signal.SIGTERM, _leave)
    print("Starting MLflow...", file=sys.stderr)
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=environment) as server,
    ):
        try:
            if experiments := _wait_for(server, address):
                if update_old_runs(uri, experiments, there):
                    experiments = _wait_for(server, address) or experiments
                links = _links(address, experiments, there)
                print(json.dumps(links) if args.json else _text(links), file=args.stdout, flush=True)
                server.wait()
        finally:
            _end(server)
        log.seek(0)
        raise RunError(f"MLflow's server stopped:\n{without_password(log.read()[-1500:])}")


def _end(server: subprocess.Popen[bytes]) -> None:
    """Ends the server and its children. On Windows the server gets no chance to end them itself."""
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(server.pid).children(recursive=True):
            process.terminate()
    server.terminate()


def _leave(number: int, frame: Any) -> None:
    raise Interrupted(number)


def _free_port(wanted: int | None) -> int:
    for port in [USUAL_PORT, 0] if wanted is None else [wanted]:
        try:
            with socket.create_server((HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except (OSError, OverflowError):
            continue
    raise UserError(f"--port {wanted} is taken or not allowed. Choose another, or leave it out.")


def _wait_for(server: subprocess.Popen[bytes], address: str) -> dict[str, set[str]]:
    """Waits for the server, and returns each experiment's tag names, newest first. Empty if it stops."""
    while server.poll() is None:
        try:
            found = _ask(address, "search", max_results=1000).get("experiments") or [{"experiment_id": "0"}]
            return {each["experiment_id"]: {tag["key"] for tag in each.get("tags", ())} for each in found}
        except OSError:
            time.sleep(0.2)
    return {}


def update_old_runs(uri: str, experiments: dict[str, set[str]], runs: list[RunFolder]) -> bool:
    """Gives experiments from an earlier release today's views, once. Returns whether there were any."""
    old: dict[str, list[RunFolder]] = {}
    for run in runs:
        if views.CURRENT not in experiments.get(experiment := run.link()["experiment_id"], {views.CURRENT}):
            old.setdefault(experiment, []).append(run)
    if not old:
        return False
    count = counted(sum(map(len, old.values())), "run")
    print(f"Updating MLflow's views of {count} from an earlier release...", file=sys.stderr)
    os.environ.update(mlflow_environment())
    from mlflow import MlflowClient, MlflowException

    from rlrun.tracking.overview import update_overviews

    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # MLflow prints a traceback for each failed write
    try:
        client = MlflowClient(uri)
        for experiment, folders in old.items():
            update_overviews(client, uri, folders)
            client.set_experiment_tag(experiment, views.CURRENT, "true")
    except (MlflowException, sqlite3.Error, OSError) as error:
        reason = without_password(str(error)).partition("\n")[0][:200]
        print(
            f"Warning: the store cannot be written to, so its views are not updated ({reason}).",
            file=sys.stderr,
        )
    return True


def _links(address: str, experiments: dict[str, set[str]], runs: list[RunFolder]) -> dict[str, Any]:
    """Links to the latest run's experiment, and to its latest sweep. Missing views are saved first."""
    ids = {run: run.link()["experiment_id"] for run in runs if not run.info()["sweep"]}
    experiment = next(each for each in [*reversed(ids.values()), *experiments] if each in experiments)
    seen, sweep = None, None
    for run in [run for run in ids if ids[run] == experiment][-50:]:
        with contextlib.suppress(*DAMAGE):
            seen, sweep = views.with_settings_of(run, seen), SweepLayout(run) if run.is_sweep else sweep
    links: dict[str, Any] = {"url": views.link(address, experiment)}
    wanted = {views.ALL_RUNS: views.view_of_all(seen, time.time())}
    if sweep:
        wanted |= (of_sweep := views.views_of_sweep(sweep, sweep.folder.run_id))
        charts = [views.link(address, experiment, name, charts=True) for name in of_sweep]
        links["sweep_url"] = charts[0]
        if len(charts) > 1:
            links["sweep_urls"] = dict(zip((each.title for each in sweep.environments), charts, strict=True))
    try:
        for name, view in wanted.items():
            if views.TAG + name not in experiments[experiment]:
                _ask(
                    address, "set-experiment-tag", experiment_id=experiment, key=views.TAG + name, value=view
                )
    except OSError:  # the store cannot be written to
        has_view = views.TAG + views.ALL_RUNS in experiments[experiment]
        return {"url": links["url"] if has_view else views.page_link(address, experiment)}
    return links


def _text(links: dict[str, Any]) -> str:
    lines = [
        f"The latest sweep's charts in {name}: {url}" for name, url in links.get("sweep_urls", {}).items()
    ]
    if not lines and "sweep_url" in links:
        lines = [f"The latest sweep's charts: {links['sweep_url']}"]
    return "\n".join([f"Open {links['url']}", *lines, "Ctrl-C stops the UI."])


def _ask(address: str, action: str, **fields: Any) -> Any:
    request = urllib.request.Request(
        f"{address}/api/2.0/mlflow/experiments/{action}",
        json.dumps(fields).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as reply:
        return json.load(reply)
