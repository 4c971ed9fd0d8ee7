"""`rlrun ui`: MLflow's UI on this store."""

import json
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

from rlrun.cli.common import Outcome, Parser, only_keys
from rlrun.errors import Interrupted, RunError, UserError
from rlrun.tracking.find import all_runs, outputs_of
from rlrun.tracking.store import (
    chosen_uri,
    follow_move,
    is_server,
    mlflow_environment,
    store_uri,
    ui_link,
    without_password,
)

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
    links = (run.link() for run in reversed(runs) if run.info()["tracking_uri"] == chosen)
    experiment = next((link["experiment_id"] for link in links if link), None)
    uri = store_uri(chosen, outputs)
    if is_server(uri):
        url = ui_link(without_password(uri), experiment) if experiment else without_password(uri)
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
    command += ["--default-artifact-root", (outputs / "artifacts").as_uri()]
    signal.signal(signal.SIGTERM, _leave)
    print("Starting MLflow...", file=sys.stderr)
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env=mlflow_environment()) as server,
    ):
        try:
            if experiments := _wait_for(server, address):
                url = ui_link(address, experiment if experiment in experiments else experiments[0])
                print(
                    json.dumps({"url": url}) if args.json else f"Open {url}\nCtrl-C stops the UI.",
                    file=args.stdout,
                    flush=True,
                )
                server.wait()
        finally:
            server.terminate()
        log.seek(0)
        raise RunError(f"MLflow's server stopped:\n{without_password(log.read()[-1500:])}")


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


def _wait_for(server: subprocess.Popen[bytes], address: str) -> list[str]:
    """The store's experiment ids, newest first, once the server answers; none if it stops instead."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        try:
            with direct.open(
                f"{address}/api/2.0/mlflow/experiments/search?max_results=1000", timeout=30
            ) as reply:
                return [found["experiment_id"] for found in json.load(reply).get("experiments", [])] or ["0"]
        except OSError:
            time.sleep(0.2)
    return []
