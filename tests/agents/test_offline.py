"""BC, TD3+BC and IQL against answers worked by hand, and data in the agents that play."""

import contextlib

import numpy as np
import pandas
import pytest
import torch

from rlrun.capture import Capture
from rlrun.compiler.streams import Noise
from rlrun.errors import UserError
from rlrun.runs import archive, checkpoint
from rlrun.state import added_attributes
from rlrun.training.building.compose import compose
from rlrun.training.run import built_loop
from tests.agents.rig import LIBRARY, OFFLINE, play, snapshot, weights

pytestmark = pytest.mark.slow
RAW = "agent.normalise_reward=false"
TOY = "env=gym env.id=tests.toys:Match-v0"


@pytest.fixture
def table(tmp_path):
    """Writes columns to a new file, and returns the override that reads it."""

    def write(**columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        pandas.DataFrame(columns).to_csv(path, index=False)
        return f"data.path={path}"

    return write


@contextlib.contextmanager
def started(words, parent=None):
    config = compose(f"threads=1 {words}".split(), LIBRARY)
    with built_loop(config, parent) as loop:
        loop.begin_episodes()
        yield loop


def trained(words, steps=3000):
    with started(f"env=none network.hidden=[16] train.steps={steps} {words}") as loop:
        return play(loop).agent.policy


def action_in(policy, obs):
    obs = np.float32(obs).reshape(len(obs), -1)
    return policy.setup.converter.actions.outward(policy.act(obs, Noise(range(len(obs))), True))


@torch.no_grad()
def values_in(policy, obs):
    """IQL's V, and its first critic's Q for each choice."""
    seen = policy.tensors(policy.normalised(np.float32(obs).reshape(len(obs), -1)))[0]
    return policy.values(seen).numpy(), policy.critics[0](seen).numpy()


@pytest.fixture
def bandit(table):
    """Action 1 pays 1, and was taken one time in four."""
    actions = np.repeat([0, 0, 1, 0] * 5, 10)
    return table(episode=range(200), obs=0, action=actions, reward=actions, terminated=1)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_iql_finds_the_expectile_and_prefers_the_rare_good_action(bandit, engine):
    policy = trained(f"agent=iql {bandit} {RAW} agent.engine={engine} agent.lr=0.01 agent.tau=0.1", 600)
    value, q = values_in(policy, [0])
    # 0.7 x 1/4 x (1 - V) = 0.3 x 3/4 x V
    assert value[0] == pytest.approx(0.4375, abs=0.02) and q[0] == pytest.approx([0, 1], abs=0.01)
    assert action_in(policy, [0]) == [1]


@pytest.mark.parametrize(("share", "action"), [(1.0, 0), (0.25, 1)])
def test_cloning_copies_all_episodes_or_the_best(bandit, share, action):
    assert action_in(trained(f"agent=bc {bandit} agent.best_share={share}"), [0]) == [action]


def test_td3_bc_balances_the_value_against_the_logged_actions(table):
    actions = np.linspace(-1, 1, 400)
    data = table(episode=range(400), obs=0, action=actions, reward=2 + actions, terminated=1)
    # The actor minimises a^2 - (2 + a) / (2 + a held fixed), so 2a = 1 / (2 + a).
    chosen = action_in(trained(f"agent=td3_bc {data} agent.alpha=1"), [0])
    assert chosen.item() == pytest.approx(1.5**0.5 - 1, abs=0.02)


@pytest.mark.parametrize(("ends", "value"), [({}, 2), ({"terminated": [0, 1] * 50}, 4 / 3)])
def test_a_time_limit_is_no_end_of_the_task(table, ends, value):
    """Each step pays 1, at a discount of a half. If every second step ends the task, V = 1 + V / 4."""
    data = table(episode=np.arange(100) // 2, obs=0, action=[0, 0, 1, 1] * 25, reward=1, **ends)
    policy = trained(f"agent=iql {data} {RAW} agent.gamma=0.5 agent.expectile=0.5")
    assert values_in(policy, [0])[0][0] == pytest.approx(value, abs=0.03)


def test_iql_joins_the_good_halves_of_different_episodes(table):
    """No episode goes from state 0 to the prize, but one goes to state 1, and another from there."""
    rows = [(0, 0, 0, 0), (1, 0, 0, 1), (0, 1, 1, 1), (1, 1, 10, 1)] * 30
    obs, action, reward, terminated = zip(*rows, strict=True)
    data = table(obs=obs, action=action, reward=reward, terminated=terminated)
    assert action_in(trained(f"agent=iql {data}"), [0, 1]).tolist() == [0, 1]


@pytest.mark.parametrize("agent", OFFLINE)
def test_units_do_not_matter(table, agent):
    rng = np.random.default_rng(0)
    obs, action = rng.uniform(-1, 1, (2, 600))
    reward, trial, chosen = -np.abs(obs - action), np.linspace(-1, 1, 9), []
    for shift, scale in (0, 1), (5000, 300), (0, 1e-4):
        data = table(
            episode=np.arange(600) // 10,
            obs=shift + scale * obs,
            action=shift + scale * action,
            reward=scale * reward,
        )
        policy = trained(f"agent={agent} {data}", 300)
        chosen.append((action_in(policy, shift + scale * trial) - shift) / scale)
    assert np.ptp(chosen[0]) > 0.02 and np.abs(np.subtract(chosen[1:], chosen[0])).max() < 0.005


@pytest.mark.parametrize("agent", ["bc", "iql"])
def test_a_mask_is_kept_to_even_if_the_log_never_took_its_last_option(table, agent):
    masks = {"mask.0": [1, 0] * 40, "mask.1": 1, "mask.2": 1}
    data = table(episode=range(80), obs=0, action=[0, 1] * 40, reward=[1, 0] * 40, terminated=1, **masks)
    policy = trained(f"agent={agent} {data} data.held_out=0.05", 300)
    obs = policy.setup.layout.batch(np.zeros((2, 1), np.float32), np.bool_([[1, 1, 1], [0, 1, 1]]))
    assert policy.act(obs, Noise(range(2)), True).tolist() == [0, 1]


@pytest.fixture
def toy(table):
    """The overrides for the toy with these actions, and for random steps in its spaces."""

    def words(actions):
        env = f"{TOY} env.options.actions={actions}"
        spaces = compose(f"agent=random {env}".split(), LIBRARY).spaces.converter
        spaces.env_action_space.seed(0)
        rng = np.random.default_rng(0)
        obs = np.eye(spaces.env_obs_space.shape[0])[rng.integers(3, size=100)]
        action = np.array([spaces.env_action_space.sample() for _ in obs]).reshape(100, -1)
        columns = {
            f"{n}.{i}": x for n, each in [("obs", obs), ("action", action)] for i, x in enumerate(each.T)
        }
        return env, table(episode=np.arange(100) // 5, reward=100 + rng.random(100), **columns)

    return words


@pytest.mark.parametrize(
    ("agent", "actions"),
    [
        ("bc", "discrete"),
        ("iql", "bounded"),
        ("td3_bc", "bounded"),
        ("dqn agent.warmup_steps=20 agent.replay.prioritised=true", "discrete"),
        ("sac agent.warmup_steps=20", "bounded"),
    ],
)
def test_a_run_on_data_resumes_to_the_bit(toy, tmp_path, agent, actions):
    words = f"agent={agent} {' '.join(toy(actions))} train.steps=200 network.hidden=[16]"
    with started(words) as unbroken, started(words) as stopped, started(words) as resumed:
        archive.write(tmp_path / "state", {}, play(stopped, 92).state_dict())
        resumed.resume(archive.read(tmp_path / "state")[1])
        assert archive.sha256(play(resumed).state_dict()) == archive.sha256(play(unbroken).state_dict())
        assert weights(stopped) != weights(resumed)


@pytest.mark.parametrize("agent", OFFLINE)
def test_both_engines_take_the_same_steps_and_all_state_is_declared(toy, agent):
    words = f"agent={agent} {' '.join(toy('bounded'))} agent.optimiser_eps=1e-2 train.steps=20"
    found = []
    for engine in "compiled", "torch":
        with started(f"{words} agent.engine={engine} {'agent.target_noise=0' * (agent == 'td3_bc')}") as loop:
            first, learner = snapshot(loop.agent.policy.actor), play(loop).agent
            found.append(snapshot(learner.policy.actor)["out.weight"] - first["out.weight"])
            for owner in learner, learner.policy:
                assert Capture(owner).attributes(added_attributes(owner)) == {}
    assert np.abs(found[0]).max() > 1e-3 and found[0] == pytest.approx(found[1], abs=1e-5)


@pytest.mark.parametrize(("share", "rows"), [("", 20), ("data.share=0.25", 10)])
def test_each_batch_takes_its_share_from_the_data(toy, share, rows):
    words = f"agent=dqn {' '.join(toy('discrete'))} {share} {RAW} agent.batch_size=40 agent.n_step=1"
    with started(words) as loop:
        assert (play(loop, 40).agent.replay.sample().reward >= 100).sum() == rows


@pytest.mark.parametrize(
    ("offline", "actions", "online"),
    [
        ("iql", "discrete", ["dqn", "ppo"]),
        ("iql", "bounded", ["td3", "sac", "ppo"]),
        ("td3_bc", "bounded", ["td3", "sac", "ppo"]),
        ("bc", "bounded", ["sac"]),
    ],
)
def test_an_agent_that_plays_starts_with_the_offline_policy_and_its_critics(
    toy, tmp_path, offline, actions, online
):
    (env, data), path = toy(actions), tmp_path / "start.safetensors"
    with started(f"agent={offline} {env} {data} train.steps=300") as first:
        play(first).config.checkpoint(path, 300, theirs := first.policy_state()).write()
    obs = np.random.default_rng(0).random((50, *first.setup.layout.shape), np.float32)
    wanted = first.agent.policy.act(obs, Noise(range(50)), True)
    assert len(np.unique(wanted)) > 1
    for agent in online:
        with started(f"agent={agent} {env} train.init_from={path}", checkpoint.load(path)) as loop:
            assert loop.agent.policy.act(obs, Noise(range(50)), True) == pytest.approx(wanted, abs=1e-5)
            if agent in ("td3", "sac") and offline != "bc":
                carried = loop.agent.critics.state_dict()
                assert {archive.sha256(each) for each in carried.values()} == {
                    archive.sha256(theirs["critics"])
                }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("agent=iql env=cartpole", "Add data.path=FILE"),
        ("agent=ppo env=none DATA", "learns by playing"),
        ("agent=ppo env=cartpole DATA", "data.path=.* has no effect"),
        ("agent=td3_bc env=none DATA", "are discrete.*env.whole_actions=numbers"),
        ("agent=iql env=none DATA network=lstm", "memory"),
        ("agent=iql env=none DATA eval.episodes=5", "eval.episodes=5 has no effect"),
        ("agent=iql env=none DATA train.stop_at_return=1", "env=none has no returns"),
        ("agent=iql env=none DATA data.columns.reward=null", "needs rewards"),
        ("agent=iql env=cartpole DATA", "obs"),
    ],
)
def test_what_cannot_work_is_refused_by_name(bandit, words, message):
    with pytest.raises(UserError, match=message), started(words.replace("DATA", bandit)):
        pass
