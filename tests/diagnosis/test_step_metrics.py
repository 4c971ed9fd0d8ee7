"""The numbers in `info`, as agents get them, and a constraint that is built on them."""

import shutil

import numpy as np
import pytest

import rlrun
from rlrun.config.library import Library
from rlrun.envs.base import Step
from rlrun.restore import Restore
from rlrun.training.building.compose import compose
from tests.agents.rig import play, start
from tests.commands import ROOT
from tests.diagnosis.cases import BRIEF, on


def audited(tmp_path, words):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "auditor.yaml").write_text("_target_: tests.diagnosis.cases.Auditor")
    loop = play(start(compose(["agent=auditor", *words, "env.num_envs=3"], Library([tmp_path]))), 90)
    loop.close()
    return loop.agent


@pytest.mark.parametrize(
    ("words", "frames"),
    [
        (on("Costly"), 1),
        (on("Costly", "env.frame_skip=2 env.frame_stack=2"), 2),
        (["env=gym", "env.id=tests.diagnosis.cases:Costly-v0"], 1),
        pytest.param(on("Costly", "env.workers=2"), 1, marks=pytest.mark.slow),
    ],
)
def test_each_number_has_a_row_for_each_environment(tmp_path, words, frames):
    seen = audited(tmp_path, words).seen
    for actions, step in seen:
        assert np.array_equal(step.metrics.get("cost/fuel", np.zeros(3)), frames * actions * step.valid)
    bumps = [
        step.metrics["bump"].tolist() if "bump" in step.metrics else None for _, step in seen[: 10 // frames]
    ]
    assert bumps.pop(4 // frames - 1) == [2, 2, 2] and set(bumps) == {None}


def test_in_a_team_each_player_has_its_own_row(tmp_path):
    agent = audited(tmp_path, ["env=pettingzoo", "env.id=tests.diagnosis.cases:CostlyTeam"]).player_agent
    assert len(agent.seen[0][0]) == 6
    assert all(np.array_equal(step.metrics["cost/fuel"], actions) for actions, step in agent.seen)


def test_a_step_that_was_saved_before_it_had_metrics_comes_back_whole():
    saved = {"<kind>": "rlrun.envs.base:Step", "<data>": ([np.zeros(1)] * 6 + [None] * 3, None, None)}
    step = Restore(for_user=True).value(None, saved)
    assert type(step) is Step and step._replace(reward=1).metrics == {}


@pytest.mark.slow
def test_the_example_keeps_to_its_limit_and_reports_the_environments_own_return(cli, tmp_path):
    shutil.copytree(ROOT / "examples" / "own_loss", tmp_path, dirs_exist_ok=True)
    words = f"agent=lagrangian env=gym env.factory=ferry:Ferry agent.limit=1.8 eval.episodes=3 {BRIEF}"
    result = rlrun.train(f"{words} agent.cost=fuel train.steps=60000", config_dir="conf")
    # The best is a speed of 0.3 for 20 steps. Without the limit it would be 1.
    assert result["eval"]["metrics"]["fuel_sum"] <= 1.8 and 5 < result["eval"]["return_mean"] <= 6
    assert result["findings"] == [] and result["best_step"] == 60_000
    with pytest.raises(rlrun.RunError, match=r"agent.cost=feul is not in `info`, which has \['fuel'\]"):
        rlrun.train(f"{words} agent.cost=feul train.steps=200", config_dir="conf")
