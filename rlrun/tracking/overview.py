"""What a reader first sees of a run in MLflow: its row in the table, its description, and the saved views."""

import contextlib
import hashlib
import json
import re
import sqlite3
import time
from collections.abc import Iterable
from typing import Any

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, Run, RunTag

from rlrun.config.layers import flattened
from rlrun.config.overrides import key_of
from rlrun.redaction import redacted, without_password
from rlrun.runs.find import with_jobs
from rlrun.runs.folder import DAMAGE, RunFolder
from rlrun.tracking import views
from rlrun.tracking.description import LONGEST, description
from rlrun.tracking.store import SQLITE, sqlite_file
from rlrun.tracking.sweep_layout import COLOUR, SweepLayout
from rlrun.wording import number

DESCRIPTION = "mlflow.note.content"
# The tag that holds the digest of the description that we wrote. MLflow shows no tag whose name begins so.
DIGEST = "mlflow.rlrun.description"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def safe_key(key: str) -> str:
    """Replaces the characters that MLflow does not allow in a key. One bad key fails a whole batch."""
    return re.sub(r"[^\w./ -]|\.(?=[./]|$)|^/|/(?=[./]|$)", "_", key[:250]) or "_"


def update_overviews(client: MlflowClient, uri: str, folders: Iterable[RunFolder]) -> None:
    """Updates runs that an earlier release has logged. Runs that are damaged or deleted are skipped."""
    for folder in folders:
        try:
            run = client.get_run(folder.link()["run_id"])
        except (MlflowException, KeyError):
            continue
        with contextlib.suppress(*DAMAGE):
            if run.info.lifecycle_stage == "active":
                Overview(client, uri, folder, run).update()


class Overview:
    """Brings one MLflow run up to date with its folder, apart from its curves, its files and its status."""

    def __init__(self, client: MlflowClient, uri: str, folder: RunFolder, run: Run) -> None:
        self.client, self.uri, self.folder, self.run = client, uri, folder, run
        self.info = redacted(folder.info())
        self.params_change = uri.startswith(SQLITE)
        owner = RunFolder(folder.outputs / "sweeps" / self.info["sweep"]) if self.info["sweep"] else folder
        self.sweep = None
        with contextlib.suppress(*DAMAGE):  # a single run has no plan, and a job's sweep may be gone
            self.sweep = SweepLayout(owner)

    def update(self) -> None:
        config = redacted(self.folder.config())
        values, tags, metrics = flattened(config), self._description(), []
        if self.sweep and self.folder.is_sweep:
            tags, metrics = tags | self._winner_tags(self.sweep), self._winner_metrics(self.sweep)
        elif self.sweep and (trial := self.info["tags"].get("sweep.trial")):
            values |= self.sweep.params_for(config)
            tags |= self.sweep.tags_for(int(trial))
            if COLOUR in self.run.data.tags:  # the user may have chosen this colour
                tags.pop(COLOUR, None)
        params = {safe_key(key): str(value)[:6000] for key, value in values.items()}
        tags |= self._follow_resumes(params)
        self.client.log_batch(
            self.run.info.run_id,
            metrics,
            [Param(key, value) for key, value in params.items() if key not in self.run.data.params],
            [RunTag(key, value) for key, value in tags.items() if self.run.data.tags.get(key) != value],
        )
        self._save_views()

    def _description(self) -> dict[str, str]:
        """The tags that hold the description, or none if the user has edited it in MLflow."""
        current = self.run.data.tags.get(DESCRIPTION)
        if current and self.run.data.tags.get(DIGEST) != digest(current):
            return {}
        return {DESCRIPTION: (text := description(self.folder, self.sweep)), DIGEST: digest(text)}

    def _winners(self) -> dict[str, Any]:
        return (self.info.get("result") or {}).get("best_by_environment", {})

    def _winner_tags(self, sweep: SweepLayout) -> dict[str, str]:
        winners, tags = self._winners(), {}
        for best in winners.values() if len(winners) == 1 else ():  # the description lists several
            tags = {"sweep.winner": " ".join(best["setting"]), "sweep.command": best["command"]}
        if winners and not views.has_one_score(sweep):
            scores = ", ".join(f"{name} {number(best['score'])}" for name, best in winners.items())
            objective = sweep.settings["objective"]
            tags[views.SCORES] = scores + f" ({objective})" * (objective != views.SCORE)
        return {name: without_password(text)[:LONGEST] for name, text in tags.items()}

    def _winner_metrics(self, sweep: SweepLayout) -> list[Metric]:
        """The winner's score, under the name of the table's first column."""
        scores = [best["score"] for best in self._winners().values()] if views.has_one_score(sweep) else []
        return [
            Metric(views.SCORE, score, int(time.time() * 1000), 0)
            for score in scores[:1]
            if score != self.run.data.metrics.get(views.SCORE)
        ]

    def _follow_resumes(self, params: dict[str, str]) -> dict[str, str]:
        """Replaces the params that resumes have changed, and returns the tags that list the typed changes.

        Until a resumed run has a new score, its row keeps the settings that gave the old score.
        """
        data, words = self.run.data, self.info.get("resumed_with", ())
        if not words or (
            {views.SCORE, "final/action_error"} & data.metrics.keys() and not self.info.get("result")
        ):
            return {}
        changed = {key: value for key, value in params.items() if data.params.get(key, value) != value}
        typed = tuple(safe_key(key_of(word)) for word in words)
        tags = {
            f"resumed.{key}": value
            for key, value in params.items()
            if key.startswith(typed) and (key in changed or f"resumed.{key}" in data.tags)
        }
        if changed and self.params_change:  # MLflow has no call that changes a param
            rows = [(value, key, self.run.info.run_id) for key, value in changed.items()]
            with contextlib.closing(sqlite3.connect(sqlite_file(self.uri), timeout=30)) as store, store:
                store.executemany("UPDATE params SET value = ? WHERE key = ? AND run_uuid = ?", rows)
        return tags

    def _save_views(self) -> None:
        sweep, experiment = self.sweep, self.client.get_experiment(self.run.info.experiment_id)
        tags, is_like_its_sweep = {}, self.info["sweep"] and not self.info.get("resumed_with")
        if not is_like_its_sweep:
            before = json.loads(experiment.tags.get(views.SEEN, "null"))
            seen = views.with_settings_of(self.folder, before, self.params_change)
            view = views.view_of_all(seen, (experiment.creation_time or 0) / 1000)
            tags = {views.SEEN: json.dumps(seen), views.TAG + views.ALL_RUNS: view}
        if sweep and (run_id := sweep.folder.link().get("run_id")):
            # A job that is the first in its environment brings that environment's view.
            newest = views.TAG + views.sweep_view_name(run_id, len(sweep.environments) - 1)
            if not is_like_its_sweep or newest not in experiment.tags:
                saved = views.views_of_sweep(sweep, run_id, self.params_change)
                tags |= {views.TAG + name: view for name, view in saved.items()}
        with contextlib.suppress(MlflowException):  # a shared server may let only runs be written
            for name, value in tags.items():
                if experiment.tags.get(name) != value:
                    self.client.set_experiment_tag(experiment.experiment_id, name, value)

    def update_old_jobs(self) -> None:
        """Gives a resumed sweep's ended jobs what its views need, if an earlier release logged them."""
        if self.folder.is_sweep and DIGEST in self.run.data.tags:
            experiment = self.client.get_experiment(self.run.info.experiment_id)
            if views.CURRENT not in experiment.tags:
                jobs = [job for job in with_jobs(self.folder) if not job.is_sweep]
                update_overviews(self.client, self.uri, jobs)
