"""The cases of tests/outside.py, with default settings: learned, loaded and exported."""

import csv
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from rlrun.compiler.streams import Noise
from rlrun.config.library import Library
from rlrun.errors import RunError, UserError
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests import outside
from tests.agents.rig import assert_resumes_exactly, play, start
from tests.commands import client
from tests.envs.deployed import exported, loaded, returns_of

LIBRARY = Library()
NOT_FOR_DQN = {
    "Knobs": "more than 4,096 combinations",
    "Mixed": "mix choices and numbers",
    "TightBounds": "continuous",
    "HugeBounds": "continuous, unbounded",
}
BRIEF = ["train.steps=400", "eval.episodes=2", "eval.every=0", "tracking.video_frames=0"]


def configured(agent, name, more=""):
    words = f"agent={agent} env=gym env.id=tests.outside:{name}-v0 device=cpu threads=1 eval.episodes=20"
    return compose(f"{words} train.steps=100000 {more}".split(), LIBRARY)


def cases():
    for name in outside.VALID:
        for agent in "ppo", "dqn":
            if name != "OnlyOne" and (agent == "ppo" or name not in NOT_FOR_DQN):
                yield agent, name


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "name"), list(cases()))
def test_it_is_learned_and_scores_the_same_loaded_and_exported(agent, name, tmp_path):
    config = configured(agent, name)
    loop, env = start(config), gymnasium.make(f"{name}-v0", disable_env_checker=True)
    while (score := evaluate(play(loop, loop.clock.steps + 4096).agent.policy, config))["return_mean"] < 9:
        assert loop.clock.steps < 100_000, score["return_mean"]
    assert returns_of(loaded(loop, tmp_path), env, config) == pytest.approx(score["returns"], abs=1e-4)
    if agent == "ppo" or name in ("IntegerBox", "MaskInObservation", "BestForbidden"):
        model = exported(loop, env, raw=name == "CameraAndVector")
        assert returns_of(model, env, config) == pytest.approx(score["returns"], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", NOT_FOR_DQN)
def test_an_agent_that_cannot_take_a_space_says_which_can(name):
    with pytest.raises(UserError, match=f"{NOT_FOR_DQN[name]}.*Agents that can: a2c, .*ppo") as refusal:
        configured("dqn", name)
    assert ("sac" in str(refusal.value)) == (name == "TightBounds")


def test_a_huge_bound_is_none():
    with pytest.raises(UserError, match="whose actions are continuous, unbounded"):
        configured("sac", "HugeBounds")


@pytest.mark.parametrize("agent", ["random", "sac", "td3", "neat"])
@pytest.mark.parametrize(("name", "ends"), [("IntegerBox", [0, 2]), ("TightBounds", [-0.3, 0.3])])
def test_a_boxs_ends_are_reached_and_not_passed(agent, name, ends):
    config = configured(agent, name)
    play(start(config), 80)  # the environment refuses anything outside its space
    space, actions = config.setup.action_space, config.spaces.converter.actions
    played = (
        np.array([0, 2])
        if config.setup.discrete
        else np.float32([space.low, space.high - 1e-4 * (name == "IntegerBox")])
    )
    assert actions.outward(played).ravel().tolist() == ends


def test_many_choices_cost_their_sum():
    assert start(configured("ppo", "Knobs")).agent.policy.actor.out.out_features == 8 * 3


@pytest.mark.parametrize(
    ("name", "network", "engine", "said"),
    [
        ("Board", "mlp", "compiled", "(3, 3) as a vector"),
        ("SixChannels", "cnn", "torch", "(36, 36, 6) as pixels scaled to [0, 1], channels last"),
        (
            "CameraAndVector",
            "cnn",
            "torch",
            "camera (40, 40, 3) as pixels scaled to [0, 1], channels last; joints",
        ),
        ("MaskInObservation", "mlp", "compiled", "masks come from the observation"),
        ("Mixed", "mlp", "compiled", "[3] options, and one for the continuous values"),
    ],
)
def test_what_is_chosen_is_said(name, network, engine, said):
    config = configured("ppo", name)
    assert (config.run.network["name"], config.setup.engine.name) == (network, engine)
    assert said in " ".join(config.env.notes()) and config.env.warnings() == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MaskInInfo", "MaskByMethod", "MaskInObservation"])
@pytest.mark.parametrize(
    "words",
    [
        "dqn agent.warmup_steps=16 agent.engine=compiled explore=softmax",
        "dqn agent.warmup_steps=16 agent.engine=torch env.frame_stack=2",
        "rainbow agent.warmup_steps=16",
        "ppo agent.update_every=32 agent.engine=compiled agent.normalise_obs=true",
        "a2c agent.update_every=32 agent.engine=torch",
        "reinforce agent.update_every=32",
        "random",
    ],
)
def test_a_mask_is_kept_to_in_training_resuming_and_evaluation(name, words, tmp_path):
    agent, _, more = words.partition(" ")
    config = configured(agent, name, f"{more} env.num_envs=4 eval.deterministic=false eval.episodes=3")
    assert_resumes_exactly(config, tmp_path)  # the environment refuses a masked action
    assert evaluate(start(config).agent.policy, config)["length_mean"] == 10


def test_with_the_mask_off_it_is_not():
    for off in "off", "false":
        with pytest.raises(ValueError, match="is masked"):
            play(start(configured("dqn", "MaskInInfo", f"env.mask={off}")), 80)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_entropy_is_over_the_actions_allowed(engine):
    loop = start(configured("a2c", "MaskInInfo", f"agent.engine={engine} agent.update_every=80"))
    buffer = play(loop, 80).agent.rollouts.buffer
    allowed = loop.envs.layout.masks(buffer.obs.ravel()).sum(axis=1)
    assert loop.agent.metrics()["entropy"] == pytest.approx(np.log(allowed).mean(), abs=1e-3)


class Trap(gymnasium.Env):
    """In state 0, action 0 leads to state 1. There it pays 1, and action 1 is masked."""

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def __init__(self, mask=(1, 0)):
        self.mask = np.int8(mask)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {"action_mask": np.int8([1, 0])}

    def step(self, action):
        assert action == 0
        self.state += 1
        return (
            1,
            float(self.state == 2),
            self.state == 2,
            False,
            {"action_mask": self.mask * (self.state == 1)},
        )


def trapped(agent, more=""):
    words = f"agent={agent} env=gym env.factory={__name__}:Trap agent.gamma=0.5 device=cpu train.steps=3000"
    return start(compose(f"{words} auto_defaults=false {more}".split(), LIBRARY))  # so that Q is not scaled


@pytest.mark.parametrize(
    "words",
    [
        "q_learning agent.first_q=9",
        "sarsa agent.first_q=9 explore=ucb2",
        "dqn agent.engine=compiled",
        "dqn agent.engine=torch agent.double=false",
    ],
)
def test_a_target_takes_the_best_action_that_is_allowed(words):
    agent, _, more = words.partition(" ")
    more += " network=linear agent.n_step=1 agent.warmup_steps=0 agent.lr=0.1 agent.tau=0.5" * (
        agent == "dqn"
    )
    loop = trapped(agent, more)
    if agent == "dqn":
        loop.agent.policy.net.state_dict()["out.bias"][1] = 9  # never taken, and so never corrected
    layout = play(loop).envs.layout
    q = loop.agent.policy.action_values(layout.batch(np.eye(2, dtype=np.float32)))
    assert q[:, 0] == pytest.approx([0.5, 1], abs=0.02) and q[1, 1] > 8


def test_a_mask_that_allows_nothing_is_an_error_unless_the_episode_is_over():
    with pytest.raises(RunError, match="allows nothing, in an episode that goes on"):
        play(trapped("dqn", "env.options.mask=[0,0]"), 80)
    assert play(trapped("dqn", "env.options.mask=[0,0] env.max_episode_steps=1"), 80).clock.episodes == 80


def test_a_loaded_policy_takes_a_mask_even_if_it_learned_with_none(tmp_path):
    policy = loaded(start(configured("ppo", "OffsetChoice")), tmp_path)
    obs = np.eye(3)
    assert [policy(obs[0], mask=mask) for mask in obs] == policy(obs, mask=obs).tolist() == [-1, 0, 1]
    assert (policy.action_space.start, policy.env_action_space.start) == (0, -1)
    for mask, complaint in ([1, 1], "2 flags"), ([0, 0, 0], "must allow an action"):
        with pytest.raises(ValueError, match=complaint):
            policy(obs[0], mask=mask)


def test_a_loaded_policy_takes_observations_in_each_form(tmp_path):
    loop, env = start(configured("dqn", "CameraAndVector")), outside.CameraAndVector()
    policy, space = loaded(loop, tmp_path), env.observation_space
    each = [env.reset(seed=seed)[0] for seed in range(30)]
    expected = loop.agent.policy.act(
        loop.envs.spaces.converter.observations.batch(each), Noise(range(30)), True
    ).tolist()
    flat = np.array([gymnasium.spaces.flatten(space, obs) for obs in each])
    by_key = {key: np.array([obs[key] for obs in each]) for key in space}
    assert [policy(obs) for obs in each] == [policy(row) for row in flat] == expected
    assert [policy(batch).tolist() for batch in (each, flat, by_key)] == [expected] * 3
    assert (policy.env_observation_space, policy.observation_space.shape) == (space, (4802,))
    with pytest.raises(ValueError, match="or of the space Dict"):
        policy({"camera": each[0]["camera"]})


def test_a_loaded_policy_stacks_single_frames_itself(tmp_path):
    config = configured("ppo", "OffsetChoice", "env.frame_stack=3")
    loop = play(start(config), 2048)
    policy, env = loaded(loop, tmp_path), gymnasium.make("OffsetChoice-v0")

    def act(obs, mask):
        if env.unwrapped.steps == 0:
            policy.reset()
        return policy(obs)

    assert returns_of(act, env, config) == evaluate(loop.agent.policy, config)["returns"]


def test_gyms_old_interface_is_told_the_way_out():
    with pytest.raises(UserError, match=r"old interface: its reset takes no seed.*GymV21CompatibilityV0"):
        configured("ppo", "OldApi")


@pytest.mark.slow
def test_an_environment_that_ignores_its_seed_is_warned_of(cli):
    cli("train", "env=gym", "env.id=tests.outside:Unseeded-v0", *BRIEF)
    assert "may not repeat" in cli.stderr


@pytest.mark.slow
def test_each_number_in_info_has_its_own_curve(cli):
    result = cli("train", "env=gym", "env.id=tests.outside:Figures-v0", *BRIEF, "--json")
    expected = {"profit ($)": 120, "profit (%)": 3, "is_success": 1, "cost/fuel": 0.5, "collisions": 1}
    expected |= {f"{name}_sum": value for name, value in expected.items()} | {"cost/fuel_sum": 5}
    expected["success_rate"] = 1
    assert result["eval"]["metrics"] == expected
    rows = csv.reader((Path(result["run_dir"]) / "metrics.csv").read_text().splitlines())
    assert {(f"train/{name}", value) for name, value in expected.items()} <= {
        (row[1], float(row[2])) for row in list(rows)[1:]
    }
    logged = client(Path("outputs").resolve()).get_run(result["run_id"]).data.metrics
    assert sorted(value for key, value in logged.items() if key.startswith("train/profit")) == [
        3,
        3,
        120,
        120,
    ]


@pytest.mark.slow
def test_a_simulator_that_allows_one_instance_trains_and_evaluates_with_nothing_typed(cli):
    words = (
        "agent=ppo env=gym env.id=tests.outside:OnlyOne-v0 env.num_envs=2 train.steps=8192 eval.episodes=4"
    )
    result = cli("train", *words.split(), "eval.every=4096", "--json")
    assert "allows only one copy in a process" in cli.stderr and "Warning" not in cli.stderr
    assert result["eval"]["return_mean"] >= 9 and not outside.OnlyOne.is_open
    assert cli("eval", "latest", "--allow-import", "--json") == result["eval"]
