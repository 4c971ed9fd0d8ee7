"""Agents for several players, against autograd and against tasks with a known optimum."""

import numpy as np
import pytest
import torch

from rlrun.agents.qmix import mix
from rlrun.replay.uniform import Sample
from rlrun.training.building.fit import Mismatch
from rlrun.training.evaluation import evaluate
from tests.agents.rig import UNIT_STEP, Twin, build, configure, play, shake, snapshot, start, updated

ENGINES = ["compiled", "torch"]
UNEVEN = "env.id=tests.teams:Uneven env.picture_size=4 "


def made_up(agent, rng, actions, rewards):
    obs, next_obs = rng.normal(size=(2, 6, *agent.setup.obs_space.shape)).astype(np.float32)
    discount, weight = np.float32([0.9, 0, 0.81, 0.9, 0, 0.9]), rng.uniform(0.5, 1, 6).astype(np.float32)
    agent.clock.updates = 1  # past the first, at which the targets are copied
    return Sample(obs, actions, np.float32(rewards), next_obs, discount, weight, None)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["qmix", "vdn"])
@pytest.mark.parametrize("double", [True, False])
def test_a_team_steps_down_its_loss(name, engine, double):
    words = f"agent.engine={engine} agent.double={double} agent.target_update=hard agent.mixer_width=5"
    agent, rng = build(name, UNEVEN + UNIT_STEP + words), np.random.default_rng(0)
    for net in [agent.policy.net, *agent.mixer, *agent.target_networks.nets]:
        shake(net, rng, 0.1)
    batch = made_up(agent, rng, rng.integers(4, size=(6, 2)), rng.normal(size=6))
    for obs in batch.obs, batch.next_obs:
        obs[..., -4:] = rng.random((6, 2, 4)) < 0.6
        obs[::2, 1, -4:] = 0  # out of play
    online, target = (
        [Twin(net) for net in [agent.policy.net, *agent.mixer]],
        list(map(Twin, agent.target_networks.nets)),
    )

    def q(net, obs):
        return torch.stack([net(np.eye(2)[[i] * 6], obs[:, i]) for i in range(2)], dim=1)

    def total(nets, obs, actions):
        values = q(nets[0], obs).gather(2, actions[..., None])[..., 0] * torch.tensor(
            obs[..., -4:].any(axis=2)
        )
        if name == "vdn":
            return values.sum(dim=1)
        w1, b1, w2 = nets[1](obs.reshape(6, -1)).split([10, 5, 5], dim=1)
        hidden = torch.nn.functional.elu(torch.einsum("bp,bpw->bw", values, w1.abs().reshape(6, 2, 5)) + b1)
        return (hidden * w2.abs()).sum(dim=1) + nets[2](obs.reshape(6, -1))[:, 0]

    judge = q((online if double else target)[0], batch.next_obs)
    best = judge.masked_fill(torch.tensor(batch.next_obs[..., -4:] == 0), -np.inf).argmax(dim=2)
    wanted = torch.tensor(batch.reward) + torch.tensor(batch.discount) * total(target, batch.next_obs, best)
    errors = total(online, batch.obs, torch.tensor(batch.action)) - wanted.detach()

    assert updated(agent, batch) == pytest.approx(errors.detach().numpy(), abs=1e-4)
    for twin in online:
        twin.assert_stepped_down((torch.tensor(batch.weight) * errors**2).mean())


def test_the_mixer_never_falls_as_a_value_rises():
    rng = np.random.default_rng(0)
    q, *outputs = (torch.tensor(rng.normal(size=(500, width))) for width in (4, 6 * 8, 1))
    mixer = [lambda state, each=each: each for each in outputs]
    total = mix(q.requires_grad_(), None, mixer)
    assert (torch.autograd.grad(total.sum(), q)[0] >= 0).all()
    for player in np.eye(4):
        assert (mix(q + torch.tensor(player * rng.random((500, 1))), None, mixer) > total).all()


@pytest.mark.parametrize(("name", "earns"), [("qmix", 8), ("vdn", 7)])
@pytest.mark.parametrize("seed", [0, 1])
def test_qmix_solves_the_two_step_game_and_vdn_settles_for_less(name, earns, seed):
    config = configure(
        name,
        f"env.id=tests.teams:TwoSteps seed={seed} train.steps=6000 env.num_envs=8 agent.update_every=8 "
        "schedule.epsilon.shape=constant agent.n_step=1 agent.gamma=0.99 agent.batch_size=64 agent.tau=0.1 "
        "agent.replay.capacity=2000 agent.mixer_width=8 eval.episodes=1",
    )
    assert evaluate(play(start(config)).agent.policy, config)["return_mean"] == earns


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("sees", ["own", "all"])
def test_maddpg_steps_down_its_losses(engine, sees):
    words = f"agent.engine={engine} agent.critic_sees={sees} agent.actor_lr_factor=1 agent.action_penalty=0.1"
    agent, rng = build("maddpg", UNIT_STEP + words), np.random.default_rng(0)
    groups = agent.policy.actors, agent.critics, agent.target_actors, agent.target_critics
    for nets in groups:
        for net in nets:
            shake(net, rng)
    batch = made_up(agent, rng, np.float32(rng.uniform(-1, 1, (6, 2, 2))), 2 * rng.normal(size=(6, 2)))
    actors, critics, target_actors, target_critics = ([Twin(net) for net in nets] for nets in groups)
    updated(agent, batch)

    for i in range(2):
        seen, next_seen = (
            obs[:, i] if sees == "own" else obs.reshape(6, -1) for obs in (batch.obs, batch.next_obs)
        )
        future = target_critics[i](
            next_seen, *(target_actors[j](batch.next_obs[:, j]).tanh() for j in range(2))
        )
        wanted = torch.tensor(batch.reward[:, i]) + torch.tensor(batch.discount) * future[:, 0].detach()
        values = critics[i](seen, batch.action.reshape(6, -1))[:, 0]
        losses = torch.nn.functional.huber_loss(values, wanted, reduction="none")
        critics[i].assert_stepped_down((torch.tensor(batch.weight) * losses).mean())

        raw = actors[i](batch.obs[:, i])
        actions = [raw.tanh() if j == i else batch.action[:, j] for j in range(2)]
        value = Twin(agent.critics[i])(seen, *actions)[:, 0]
        actors[i].assert_stepped_down((0.1 * (raw**2).sum(dim=1) - value).mean())


def test_maddpgs_players_start_apart():
    first, second = build("maddpg").policy.actors
    assert not np.array_equal(snapshot(first)["out.weight"], snapshot(second)["out.weight"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("qmix", ""),
        ("vdn", "env.frame_stack=2"),
        ("dqn", ""),
        ("dqn", "agent.normalise_obs=true agent.dueling=true"),
    ],
)
def test_masks_are_kept_to_and_players_can_leave(name, words):
    words += (
        " train.steps=2400 agent.update_every=4 agent.tau=0.2 agent.batch_size=32 agent.replay.capacity=999"
    )
    config = configure(name, UNEVEN + words + " agent.n_step=1 agent.gamma=0.5 eval.episodes=1", pair=True)
    loop = play(start(config))  # the task itself fails on a masked action
    assert evaluate(loop.agent.policy, config)["metrics"] == {"players/a": 3 + 2 + 2, "players/b": 1}
    if name == "dqn":  # nothing follows the step on which b leaves
        q = loop.agent.policy.player_policy.action_values(
            config.setup.team.rows_with_ids(loop.envs.reset([0] * 4))
        )
        assert q[1] == pytest.approx([0, 1, -np.inf, -np.inf], abs=0.1)


def test_random_play_is_even_over_the_allowed_actions():
    config = configure("random", UNEVEN + "eval.episodes=400", pair=True)
    metrics = evaluate(start(config).agent.policy, config)["metrics"]
    assert metrics == pytest.approx({"players/a": 1.5 + 1 + 1, "players/b": 0.5}, rel=0.15)


def test_an_agent_that_knows_no_masks_is_refused():
    with pytest.raises(Mismatch, match="whose actions are masked"):
        configure("random", UNEVEN + "agent._target_=tests.habits.cases.Reader", pair=True)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_policy_gradients_keep_to_each_players_mask(engine):
    words = f"agent.engine={engine} train.steps=2400 agent.lr=0.01 eval.episodes=1"
    config = configure("ppo", UNEVEN + words, pair=True)
    metrics = evaluate(play(start(config)).agent.policy, config)["metrics"]
    assert metrics == {"players/a": 3 + 2 + 2, "players/b": 1}


def test_independent_learners_count_steps_of_the_environment():
    assert play(start(configure("a2c", pair=True)), 160).clock.updates == 160 // 16
    assert play(start(configure("dqn", pair=True)), 160).clock.updates == (160 - 16) // 16
