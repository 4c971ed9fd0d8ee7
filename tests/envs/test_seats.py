"""A team's stored and exported policy, in a plain PettingZoo loop."""

import numpy as np
import pytest

from rlrun.training.evaluation import evaluate
from tests import teams
from tests.agents.rig import configure, play, start
from tests.envs.deployed import loaded


def trained(agent, task, more=""):
    words = f"env.id=tests.teams:{task} env.picture_size=4 eval.episodes=1 {more}"
    return play(start(configure(agent, words, pair=True)), 160)


@pytest.mark.parametrize(
    ("agent", "task", "more"),
    [
        ("dqn", "Dials", ""),
        ("maddpg", "Dials", ""),
        ("ppo", "Uneven", ""),
        ("vdn", "Uneven", "env.frame_stack=2"),
    ],
)
def test_a_loaded_team_takes_and_gives_what_the_environment_does(agent, task, more, tmp_path):
    loop = trained(agent, task, more)
    policy, env = loaded(loop, tmp_path), getattr(teams, task)(**loop.config.env.options)
    (obs, infos), earned = env.reset(seed=0), {"players/a": 0, "players/b": 0}
    while env.agents:
        masks = {name: infos[name]["action_mask"] for name in env.agents if infos[name] and agent == "dqn"}
        obs, rewards, *_, infos = env.step(policy({name: obs[name] for name in env.agents}, mask=masks))
        for name, reward in rewards.items():
            earned[f"players/{name}"] += reward
    assert earned == pytest.approx(evaluate(loop.agent.policy, loop.config)["metrics"])
    assert dict(policy.env_action_space) == env.does


def test_rows_get_an_array_back_only_if_that_holds_the_environments_actions(tmp_path):
    for task, kind in ("Uneven", np.ndarray), ("Dials", dict):
        loop = trained("dqn", task)
        policy, rows = loaded(loop, tmp_path), loop.envs.reset([0] * 4)
        assert isinstance(policy(rows[0]), kind) and isinstance(policy(rows)[3], kind)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["dqn", "maddpg"])
def test_an_export_has_each_players_own_action(agent, tmp_path):
    import onnxruntime

    from rlrun.export.model import export

    loop = trained(agent, "Dials")
    model, rows = export(loop.agent.policy, loop.config).model, loop.envs.reset([0] * 4)
    a, b = onnxruntime.InferenceSession(model.SerializeToString()).run(
        ["action.a", "action.b"], {"obs": rows}
    )
    env, wanted = teams.Dials(**loop.config.env.options), loaded(loop, tmp_path)(rows[0])
    assert a[0] in env.does["a"] and b[0] in env.does["b"]
    assert a[0].tolist() == wanted["a"].tolist() and b[0] == pytest.approx(wanted["b"], abs=1e-5)
