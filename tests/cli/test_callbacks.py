"""Callbacks, from Python and from a config."""

import random
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import rlrun
from rlrun.training.loop import Loop
from tests.commands import TINY, record

RUN = ["env=catcher", *TINY, "env.num_envs=20", "tracking.every=400", "eval.every=1000"]


class Watcher(rlrun.Callback):
    def __init__(self):
        self.calls, self.episodes = [], []

    def on_start(self, run):
        self.calls.append(("start", run.steps))

    def on_episode(self, run, episode):
        self.episodes.append(episode)

    def on_log(self, run, metrics):
        self.calls.append(("log", run.steps, metrics["train/steps_per_second"] > 0))
        random.random(), np.random.random()
        run.log(action=run.policy(run.policy.env_observation_space.sample(), deterministic=False))

    def on_evaluation(self, run, result):
        self.calls.append(("evaluation", run.steps, result["return_mean"]))

    def on_end(self, run):
        self.calls.append(("end", run.steps))
        run.log(calls=len(self.calls))


class Counter(rlrun.Callback):
    """Stops at its evaluation number `until`. The first time that it is run, Ctrl-C comes at `interrupt`."""

    def __init__(self, until, interrupt=0):
        self.until, self.interrupt = until, interrupt

    def on_start(self, run):
        self.count = 0

    def on_evaluation(self, run, result):
        self.count += 1
        if self.count == self.until:
            run.stop()
        if self.count == self.interrupt:
            signal.raise_signal(signal.SIGINT)


@pytest.mark.slow
def test_they_see_everything_keep_the_fast_path_and_change_no_bit(cli, monkeypatch):
    monkeypatch.setattr(Loop, "_step", None)  # so that only compiled stretches can train
    plain, watched = rlrun.train(RUN), rlrun.train(RUN, callbacks=[watcher := Watcher()])
    assert (watched["weights_sha256"], watched["eval"]) == (plain["weights_sha256"], plain["eval"])
    history = rlrun.history(watched["run_id"])
    assert (watcher.calls[0], watcher.calls[-1]) == (("start", 0), ("end", 3200))
    assert [call[1:] for call in watcher.calls if call[0] == "log"] == [
        (step, True) for step in range(400, 3201, 400)
    ]
    assert [call[1:] for call in watcher.calls if call[0] == "evaluation"] == list(
        history["eval/return_mean"].dropna().items()
    )
    rows = [
        f"{each['step']},{each['return']},{each['length']},{each['truncated']}" for each in watcher.episodes
    ]
    assert rows and rows == record(plain)[1].splitlines()[1:]
    assert history["action"].count() == 8 and history["calls"][3200] == len(watcher.calls)
    cli("resume", "latest", "train.steps=3300")
    assert "Watcher came from Python" in cli.stderr


@pytest.mark.slow
def test_what_they_draw_from_pytorch_changes_no_bit(cli):
    import torch

    class Drawing(rlrun.Callback):
        def on_log(self, run, metrics):
            torch.rand(3), run.policy

    words = [*RUN, "agent.noisy=true", "agent.engine=torch"]
    assert rlrun.train(words, callbacks=[Drawing()])["weights_sha256"] == rlrun.train(words)["weights_sha256"]


def counting(**arguments):
    return {"callbacks": [{"_target_": f"{__name__}.Counter", **arguments}]}


@pytest.mark.slow
@pytest.mark.parametrize("interrupt", [1, 2])
def test_a_stop_comes_at_the_next_log_point_even_across_a_resume(cli, interrupt):
    values = dict(word.split("=") for word in [*RUN, "eval.every=900"])
    unbroken = rlrun.train(values | counting(until=2))
    assert (unbroken["steps"], unbroken["stopped_by"]) == (2000, "Counter")
    with pytest.raises(KeyboardInterrupt):
        rlrun.train(values | counting(until=2, interrupt=interrupt))
    assert "--allow-import" in cli("resume", "latest", status=2)
    resumed = cli("resume", "latest", "--allow-import", "--json")
    assert (resumed["weights_sha256"], record(resumed)) == (unbroken["weights_sha256"], record(unbroken))
    assert cli("eval", "latest", "--json") == unbroken["eval"]  # which calls no callback, so imports none
    assert cli("resume", "latest", "--allow-import", "train.steps=3000", "--json")["steps"] >= 3000


@pytest.mark.parametrize(
    ("arguments", "returns", "stops_at"),
    [
        ({"patience": 2}, [1, 1, 2, 0, 2, 9], 4),
        ({"patience": 2, "min_delta": 0.5}, [1, 1.2, 1.4, 9], 2),
        ({"patience": 1, "after": 3}, [0, 0, 0, 0, 0], 3),
        ({"patience": 2}, [1, 0, 2, 0, 3], None),
    ],
)
def test_stop_on_no_improvement(arguments, returns, stops_at):
    callback, stops = rlrun.StopOnNoImprovement(**arguments), []
    for step, mean in enumerate(returns):
        run = SimpleNamespace(steps=step, stop=lambda step=step: stops.append(step))
        callback.on_evaluation(run, {"return_mean": mean})
    assert next(iter(stops), None) == stops_at


@pytest.mark.slow
def test_ours_stops_a_flat_run_and_needs_no_leave_to_import(cli):
    text = cli("train", *RUN, "agent=random", "callbacks=[{_target_:rlrun.StopOnNoImprovement,patience:1}]")
    assert "2,000 steps" in text and "until StopOnNoImprovement stopped it" in text
    assert cli("rerun", "latest", "--json")["steps"] == 2000


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("nowhere.Mine", "cannot be imported"),
        ("rlrun.DQN", "not a subclass of Callback"),
        ("{patience:2}", "names no class"),
        ("3", "names no class"),
        ("{_target_:rlrun.StopOnNoImprovement,patient:2}", "It takes patience, min_delta, after"),
        ("{_target_:rlrun.StopOnNoImprovement,patience:0}", "patience should be 1 or more"),
    ],
)
def test_a_bad_entry_is_refused_with_nothing_created(cli, entry, message):
    assert message in cli("train", *RUN, f"callbacks=[{entry}]", status=2)
    assert not Path("outputs").exists()


def test_a_class_in_place_of_an_instance_is_refused():
    with pytest.raises(rlrun.UserError, match="should be an instance"):
        rlrun.train(RUN, callbacks=[Watcher])


class Reader(rlrun.Callback):
    def on_start(self, run):
        run.config["agent"]["lr"] = 9.0
        self.seen = run.name, run.dir, run.config


def test_they_know_the_runs_name_folder_and_config_but_no_password(cli):
    words = [*RUN, "name=mine", "agent.lr=0.002", "tracking.note=postgresql://me:hunter22@db/runs"]
    result = rlrun.train(words, callbacks=[reader := Reader()])
    name, folder, config = reader.seen
    assert (name, folder, config["agent"]["lr"]) == ("mine", Path(result["run_dir"]), 0.002)
    assert config["tracking"]["note"] == "postgresql://me:***@db/runs"
