"""Subclasses of DQN, PPO, SAC and TD3, and the examples of docs/change-an-algorithm.md."""

import shutil

import numpy as np
import pytest
import torch

import rlrun
from rlrun.compiler.streams import Noise
from rlrun.config.library import Library
from rlrun.state import Misfit
from rlrun.training.building.compose import compose
from tests.agents.rig import assert_resumes_exactly, configure, play, snapshot, start, weights
from tests.agents.subclasses import PUSHED_TO
from tests.commands import ROOT
from tests.toys import HIGH, LOW

EXAMPLE = ROOT / "examples" / "own_loss"
STATES = np.eye(3, dtype=np.float32)
public = pytest.mark.parametrize("name", ["DQN", "PPO", "SAC", "TD3"])


def subclass(agent, name, more=""):
    return configure(agent.lower(), f"agent._target_=tests.agents.subclasses.{name} {more}")


@public
def test_a_push_towards_one_action_is_not_skipped(name):
    config = subclass(name, f"Pushed{name}", "agent.update_every=8 train.steps=1600")
    assert config.setup.engine.name == config.values["agent"]["engine"] == "compiled"
    actions = play(start(config)).agent.policy.act(STATES, Noise(range(3)), deterministic=True)
    wanted = [2] * 3 if config.setup.discrete else [LOW + (PUSHED_TO.numpy() + 1) / 2 * (HIGH - LOW)] * 3
    np.testing.assert_allclose(actions, wanted, atol=0.1)


@public
def test_what_it_owns_is_trained_unless_frozen_or_its_own_to_train(name):
    loop = start(subclass(name, f"Owning{name}"))
    agent = loop.agent
    modules = agent.model, agent.heads["a"][0], agent.frozen, agent.apart
    before = [snapshot(module) for module in modules]
    play(loop, 100)
    moved = [
        all((old[key] != snapshot(new)[key]).any() for key in old)
        for old, new in zip(before, modules, strict=True)
    ]
    assert moved == [True, True, False, False] and agent.scale.item() != 1


@public
def test_what_it_owns_leaves_the_parents_learning_alone(name):
    clipped = "agent.max_grad_norm=0.01"
    theirs = configure(name.lower(), f"agent.engine=torch {clipped}")
    ours = subclass(name, f"Owning{name}", clipped)
    loops = [start(config) for config in (theirs, ours)]
    outcomes = []
    for loop in loops:
        torch.manual_seed(0)  # building the subclass's modules has drawn from it
        outcomes.append(weights(play(loop, 100)))
    assert outcomes[0] == outcomes[1]


@public
def test_it_resumes_to_the_bit(name, tmp_path):
    assert_resumes_exactly(subclass(name, f"Owning{name}"), tmp_path)


def test_a_module_that_was_renamed_is_not_left_at_its_first_weights():
    config = subclass("dqn", "OwningDQN")
    state = play(start(config), 40).agent.state_dict()
    state["old_model"] = state.pop("model")
    with pytest.raises(Misfit, match="its model is missing"):
        start(config).agent.load_state_dict(state)


def test_a_loss_that_is_all_its_own():
    assert play(start(subclass("dqn", "Regression")), 100).agent.metrics()["loss"] > 0
    assert play(start(subclass("sac", "Greedy")), 100).agent.metrics()["temperature"] != pytest.approx(0.2)
    with pytest.raises(rlrun.RunError, match=r"self\.replay\.prioritise\(errors\)"):
        play(start(subclass("dqn", "Regression", "agent.replay.prioritised=true")), 100)


def test_replay_holds_the_actions_that_a_subclass_really_played():
    replay = play(start(subclass("td3", "Stubborn")), 40).agent.replay
    assert (replay.sample().action == 1).all()


@pytest.fixture
def composed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    shutil.copytree(EXAMPLE / "conf", tmp_path, dirs_exist_ok=True)

    def composed(words, **files):
        for name, text in files.items():
            path = tmp_path / f"{name.replace('__', '/')}.yaml"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return compose([*words.split(), "device=cpu"], Library([tmp_path]))

    return composed


PUSHED = "_target_: tests.agents.subclasses.Pushed"


def test_it_takes_its_parents_preset_under_its_own_values_and_those_typed(composed):
    mine = f"defaults: [dqn, _self_]\n{PUSHED}DQN\nlr: 0.5\nn_step: 2\nreplay: {{capacity: 77}}"
    config = composed("agent=mine env=flappybird agent.n_step=9", agent__mine=mine)
    settings = config.setup.settings
    assert config.run.preset == "dqn_flappybird" and config.notes == ()
    assert (settings.lr, settings.replay.capacity, settings.n_step, settings.gamma) == (0.5, 77, 9, 0.97)
    assert composed("agent=mine env=flappybird ~preset").setup.settings.gamma == 0.99

    child = composed("agent=child env=flappybird", agent__child="defaults: [mine, _self_]\ntau: 0.7")
    assert (child.run.preset, child.setup.settings.lr, child.setup.settings.tau) == (
        "dqn_flappybird",
        0.5,
        0.7,
    )

    tuned = "agent: {lr: 0.25, tau: 0.3}"
    own = composed("agent=mine env=flappybird", preset__mine_flappybird=tuned).setup.settings
    assert (own.lr, own.gamma) == (0.25, 0.99)
    child = composed("agent=child env=flappybird").setup.settings
    assert (child.lr, child.tau) == (0.25, 0.7)
    assert composed("agent=child env=flappybird preset=mine_flappybird").setup.settings == child


@pytest.mark.parametrize(
    ("text", "env", "preset"),
    [
        (f"defaults: [ddpg, _self_]\n{PUSHED}TD3", "pendulum", "ddpg_pendulum"),
        (f"defaults: [td3, _self_]\n{PUSHED}TD3", "pendulum", "td3_pendulum"),
        (f"defaults: [ppo, _self_]\n{PUSHED}PPO", "gym env.id=CartPole-v1", "ppo_cartpole"),
        (f"defaults: [rainbow, _self_]\n{PUSHED}DQN", "cartpole", "rainbow_cartpole"),
        (f"defaults: [rainbow, _self_]\n{PUSHED}DQN", "catcher", None),
        ("defaults: [dqn, _self_]\nlr: 0.5", "cartpole", "dqn_cartpole"),  # no subclass
        ("defaults: [dqn, _self_]\n_target_: rlrun.DQN", "cartpole", "dqn_cartpole"),
    ],
)
def test_whose_preset_it_takes(composed, text, env, preset):
    assert composed(f"agent=mine env={env}", agent__mine=text).run.preset == preset


def test_the_penalty_widens_the_lead_of_the_actions_taken(composed):
    def penalty(alpha):
        words = f"agent=conservative env=gym env.id=tests.toys:Match-v0 train.steps=6000 agent.alpha={alpha}"
        loop = play(start(composed(f"{words} schedule=constant agent.lr=0.01 agent.gamma=0.5")), 4000)
        loop.agent.metrics()
        return play(loop).agent.metrics()["penalty"]

    assert penalty(1) < 0.7 * penalty(0)


@pytest.mark.slow
def test_curiosity_fades_and_reaches_more_of_a_maze_that_pays_nothing(composed):
    def explored(curiosity):
        words = f"agent=curious env=gridworld agent.curiosity={curiosity} train.steps=12000 env.num_envs=8"
        corridor = "env.options.map=['s.......................f'] env.max_episode_steps=22"
        loop = start(composed(f"{words} {corridor} env.options.living_cost=0 agent.update_every=256"))
        first = play(loop, 512).agent.metrics()["bonus"]
        return np.count_nonzero(play(loop).envs.visits.sum(axis=1)), first, loop.agent.metrics()["bonus"]

    (reached, first, later), without = explored(1), explored(0)[0]
    assert later < first / 5 and reached >= without + 4


def test_the_docs_show_the_examples_as_they_are():
    page = (ROOT / "docs" / "change-an-algorithm.md").read_text(encoding="utf-8")
    for name in "conservative", "curious":
        code, values = (EXAMPLE / f"{name}.py").read_text(), (EXAMPLE / f"conf/agent/{name}.yaml").read_text()
        assert code in page and values in page
        assert len((code + values).splitlines()) < 40


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "key"), [("conservative", "alpha"), ("curious", "curiosity")])
def test_an_example_is_resumed_swept_and_exported_from_a_users_folder(agent, key, cli, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)

    def run(line):
        return cli(*line.split(), "--json")

    train = (
        f"train --config-dir conf agent={agent} env=cartpole schedule=constant eval.episodes=2 eval.every=0"
    )
    train += " tracking.video_frames=0"
    whole, half = run(f"{train} train.steps=3072"), run(f"{train} train.steps=1536")
    resumed = run("resume latest --allow-import train.steps=3072")
    assert half["weights_sha256"] != resumed["weights_sha256"] == whole["weights_sha256"]
    assert run("export latest --allow-import --onnx a.onnx")["agreement"] > 0.99
    sweep = run(f"{train} -m sweep.jobs=1 train.steps=1536 agent.{key}=0,1")
    assert len({job["weights_sha256"] for job in sweep["runs"]}) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "name"), [("sac", "OwningSAC"), ("td3", "PushedTD3"), ("random", "Untrained")]
)
def test_export_goes_by_what_a_policy_can_do(agent, name):
    from rlrun.export.model import export

    config = subclass(agent, name)
    assert export(play(start(config), 100).agent.policy, config).agreement > 0.999
