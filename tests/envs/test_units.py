"""Agents act from -1 to 1 and see float64 unrounded, while every edge keeps the environment's units."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from rlrun.envs.convert.actions import ActionForm, Actions
from rlrun.envs.convert.precision import needs_float64
from rlrun.envs.layout import Part
from rlrun.envs.spaces import Spaces
from rlrun.errors import RunError, UserError
from rlrun.training.building.check import check
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from rlrun.training.stored import open_run
from rlrun.training.trajectories import Recorder
from tests.agents.rig import assert_resumes_exactly, configure, play, start
from tests.envs.deployed import exported, loaded, returns_of
from tests.envs.specs import spec_from
from tests.envs.units import EPOCH, Plant, Plants

SCALED = ActionForm("parts", scaled=True)
PLANT = "env.id=null env.factory=tests.envs.units:Plant"


def configured(agent, more="", team=False):
    env = "env.id=tests.envs.units:Plants" if team else PLANT
    return configure(agent, f"{env} env.scale_actions=true eval.episodes=2 {more}", pair=team)


def test_each_number_with_two_bounds_is_stretched_to_them():
    floats = Box(np.array([10, 5, 0, 0.1]), np.array([30, 5, np.inf, 0.3]), dtype=np.float64)
    actions = Actions(space := Dict(a=floats, b=Discrete(2, start=7), c=Box(0, 1000, (), np.int64)), SCALED)
    assert actions.space.low.tolist() == [0, -1, -1, 0, -1, -1]
    assert actions.space.high.tolist() == [1, 1, 1, np.inf, 1, 1]
    inside, beyond = actions.outward(np.float32([[1, 0.5, 0.5, 3, 0, -0.4985], [0, -2, 2, 0, 2, 2]]))
    assert (inside["a"].tolist(), inside["b"], inside["c"]) == ([25, 5, 3, 0.2], 8, 251)
    assert (beyond["a"].tolist(), beyond["c"]) == ([10, 5, 0, 0.3], 1000) and beyond in space


@pytest.mark.parametrize(
    ("high", "dtype", "is_bound"),
    [
        *((2e9, np.float32, True), (1e8, np.float32, True), (10**17 - 10**12 - 1, np.int64, True)),
        *((1e9, np.float32, False), (1e11, np.float32, False), (3e18, np.float64, False)),
        *((2**31 - 1, np.int32, False), (2**31 - 1, np.int64, True), (2**15 - 1, np.int16, True)),
    ],
)
def test_only_what_people_write_for_no_bound_is_none(high, dtype, is_bound):
    actions = Actions(space := Box(0, high, (1,), dtype), SCALED)
    assert actions.space.high.tolist() == [1 if is_bound else np.inf]
    assert actions.outward(np.float32([[2]]))[0] in space


def test_a_large_lower_bound_is_a_bound_and_an_old_runs_bounds_are_as_they_were():
    assert Actions(Box(1e9, 2e9), SCALED).outward(np.float32([[0]])).tolist() == [[1.5e9]]
    assert not Actions(Box(0, 2e9), ActionForm(infinite_from=1e9)).space.is_bounded()


@pytest.mark.parametrize(
    ("seen", "bounds", "is_needed"),
    [
        ([293.15, 293.16], (-np.inf, np.inf), True),
        ([EPOCH, EPOCH], (0, np.inf), True),
        ([1000, 1000], (1000, 1000.1), True),
        ([1.25, 1.26], (-np.inf, np.inf), False),
        ([9.81, 9.81 + 2e-15], (0, 1e300), False),
        ([0, 0], (0, 0), False),
    ],
)
def test_float64_is_kept_where_float32_would_spoil_an_entry(seen, bounds, is_needed):
    samples = [[value] for value in seen]
    assert needs_float64(Box(*bounds, (1,), np.float64), {"": Part((1,))}, samples) == is_needed
    assert not needs_float64(Box(-np.inf, np.inf, (1,)), {"": Part((1,))}, samples)


def test_the_same_run_is_made_under_bounds_a_power_of_two_apart():
    sizes = 3.0, 3 * 2.0**-20
    loops = [play(start(configured("ppo", f"env.options.start=0 env.options.most={x}")), 64) for x in sizes]
    first, second = (evaluate(loop.agent.policy, loop.config)["returns"] for loop in loops)
    assert first == second and loops[0].config.values["env"]["precision"] == "float32"


@pytest.mark.parametrize(
    ("agent", "more"),
    [("sac", "env.frame_skip=2"), ("ppo", "env.options.keyed=true env.frame_stack=2 env.num_envs=1")],
)
def test_a_run_resumes_and_its_policy_and_recordings_are_in_the_environments_units(agent, more, tmp_path):
    config = configured(agent, f"agent.engine=torch {more}")
    assert_resumes_exactly(config, tmp_path, stop_at=52, end=80)
    loop, recorder = play(start(config), 48), Recorder(config.spaces, config.env)
    policy, env = loaded(loop, tmp_path), Plant(**config.env.options)
    evaluate(loop.agent.policy, config, recorder=recorder)
    first, heat = recorder.rows[0], policy(env.reset()[0], mask=[0, 1] if env.keyed else None)
    column = int(env.keyed)
    assert (config.setup.bounds[1][column], policy.action_space.high[column]) == (1, 4096)
    assert heat in env.action_space and first["action"][column] == (heat["heat"] if env.keyed else heat)[0]
    assert EPOCH + config.env.frame_skip / 4 in first["next_obs"]
    assert policy.observation_space.dtype == np.float64
    assert str(Spaces.from_stored(config.spaces.stored()).stored()) == str(config.spaces.stored())


def test_a_replay_holds_float64_unrounded():
    loop = play(start(configured("td3", "agent.engine=torch")), 32)
    assert set(loop.agent.replay.buffer.sample(64, 1, 0.9).obs.ravel() - EPOCH) == {0, 0.25, 0.5, 0.75, 1}


def test_an_agent_that_reads_no_layout_gets_float32():
    assert configured("neat").setup.layout.dtype == np.float32


@pytest.mark.parametrize("agent", ["ppo", "maddpg"])
def test_each_player_is_stretched_to_its_own_bounds(agent, tmp_path):
    loop = play(start(configured(agent, "agent.engine=torch env.frame_stack=2", team=True)), 48)
    policy, rows = loaded(loop, tmp_path), loop.envs.reset([0] * 4)
    rows = loop.envs.step(np.full((4, 2, 1), 0.5, np.float32), np.ones(4, np.bool_))
    assert not rows.shares.any() and (rows.obs[0] - EPOCH).tolist() == [[0, 0.25]] * 2
    assert loop.config.setup.team.rows_with_ids(rows.obs)[0].tolist() == [1, 0, EPOCH, EPOCH + 0.25]
    by_name, in_rows = policy(Plants().reset()[0]), policy(np.full((2, 2), EPOCH))
    assert in_rows.tolist() == [by_name["a"].tolist(), by_name["b"].tolist()]
    assert all(by_name[name] in space for name, space in Plants().does.items())


def test_levels_share_a_precision_and_their_bounds():
    values = configured("ppo", "env.options.start=0").values
    values["env"]["precision"] = None

    def with_levels(*levels):
        return check(values | {"train": values["train"] | {"levels": list(levels)}})

    assert with_levels({"options.start": EPOCH}, {}).values["env"]["precision"] == "float64"
    with pytest.raises(UserError, match="One agent plays all levels"):
        with_levels({"options.most": 1}, {})


@pytest.mark.slow
def test_a_stored_policy_keeps_its_scaling_and_precision(tmp_path):
    words = ["agent=ppo", "env=gym", "env.factory=tests.envs.units:Plant", "agent.engine=torch"]
    loaded(start(compose([*words, "env.scale_actions=true"])), tmp_path)
    path, calm = tmp_path / "policy.safetensors", "env.options.start=0"
    for config in (
        open_run(str(path), [*words[1:3], calm], True)[1],
        compose([*words, calm, f"train.init_from={path}"]),
    ):
        assert config.env.scale_actions and config.env.precision == "float64"
    with pytest.raises(UserError, match="cannot change for a stored policy"):
        open_run(str(path), ["env.scale_actions=false"], True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Hopper", "Reacher", "Humanoid"])
def test_a_mujoco_task_stays_in_float32(name):
    pytest.importorskip("mujoco")
    assert spec_from("gym", id=f"{name}-v5").filled_in().precision == "float32"


@pytest.mark.slow
def test_an_export_takes_float64_and_gives_the_environments_units():
    more = "agent.engine=torch env.options.keyed=true env.options.start=0 env.precision=float64"
    loop, env = play(start(configured("ppo", more)), 48), Plant(0, keyed=True)
    score = evaluate(loop.agent.policy, loop.config)["returns"]
    assert returns_of(exported(loop, env, raw=True), env, loop.config) == pytest.approx(score, abs=1e-4)


@pytest.mark.slow
def test_an_export_is_checked_by_each_players_own_range(monkeypatch):
    import torch

    from rlrun.export.graph import Graph
    from rlrun.export.model import export

    loop = play(start(configured("ppo", "env.options.start=0 env.precision=float64", team=True)), 48)
    described = export(loop.agent.policy, loop.config).description
    assert (described["inputs"]["obs"]["dtype"], described["action"]["high"]) == ("float64", ["4096.0"])
    forward, error = Graph.forward, torch.tensor([[0], [1e-5]])
    monkeypatch.setattr(Graph, "forward", lambda self, inputs: [forward(self, inputs)[0] + error])
    with pytest.raises(RunError, match=r"only 50\.0% of the policy's own actions"):
        export(loop.agent.policy, loop.config)
