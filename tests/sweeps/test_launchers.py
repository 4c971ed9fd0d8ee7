"""Each kind of sweep through the launchers for clusters, with a user's own agent and environment."""

import functools
import shutil

import psutil
import pytest

from tests.commands import ROOT, run_json
from tests.sweeps.faulty import family, wait_for_all_to_leave

pytestmark = [pytest.mark.slow, pytest.mark.long]
OWN = "-cd conf agent=linear_q env=gym env.factory=own:Cued train.steps=400 eval.episodes=2"
SEARCHED = "agent.lr=interval(0.01,0.1) sweep.leaders=0"
SWEEPS = {
    "grid": "agent.lr=0.01,0.1 sweep.jobs=2",
    "search": f"{SEARCHED} sweep=tpe sweep.trials=3 sweep.jobs=1",  # or draws would depend on who ends first
    "pbt": f"{SEARCHED} sweep=pbt sweep.population=2 sweep.generations=2 sweep.replace=0.5 sweep.jobs=2"
    " sweep.objective=train/loss",  # in which members never tie
}
LAUNCHERS = {
    "submitit": "hydra/launcher=submitit_local",
    "ray": "hydra/launcher=ray +hydra.launcher.ray.init.include_dashboard=false",
}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    @functools.cache
    def run(kind, launcher=""):
        folder = shutil.copytree(ROOT / "examples/own_agent", tmp_path_factory.mktemp("user") / "work")
        shutil.copy(ROOT / "tests/formats/own.py", folder)
        words = f"train -m {OWN} {SWEEPS[kind]} {launcher} tracking.video_frames=0".split()
        return folder, run_json(*words, cwd=folder)["runs"]

    return run


@pytest.mark.parametrize("kind", SWEEPS)
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_it_ends_as_on_our_own_workers(sweep, launcher, kind):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher}_launcher")
    if launcher == "ray" and any(card.isup for name, card in psutil.net_if_stats().items() if name != "lo"):
        pytest.skip("Ray is started only where there is nothing but loopback, as by `make test-launchers`")
    folder, runs = sweep(kind, LAUNCHERS[launcher])
    assert {run["status"] for run in runs} == {"finished", *["pruned"] * (kind == "pbt")}
    expected = [run.get("weights_sha256") for run in sweep(kind)[1]]
    assert [run.get("weights_sha256") for run in runs] == expected and len(set(expected)) > 1
    parent, children = family(folder / "outputs")
    assert parent.info.status == "FINISHED" and len(children) == len(runs)
    wait_for_all_to_leave(folder)
