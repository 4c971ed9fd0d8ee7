"""Each agent, whole, on both engines: they learn the same, store the same, and go on from each other."""

import copy
import itertools
from unittest import mock

import numpy as np
import pytest
import torch

from rlrun.compiler.player import draw_uniform
from rlrun.config.layers import flattened
from tests.agents.rig import AGENTS, composed, configure, engines, play, predict, start
from tests.snapshots.test_snapshots import assert_same_policy

SCALED = "agent.normalise_obs=true agent.normalise_reward=true agent.reward_clip=0.5"
DICT, PRIORITIES = "env.options.obs=dict", "agent.replay.prioritised=true"
CASES = {
    "dqn": f"agent.loss=huber agent.target_update=hard agent.target_every=20 agent.max_grad_norm=0.1 {DICT}",
    "rainbow": f"agent.dueling_hidden=[17] agent.v_min=null agent.v_max=null "
    f"agent.normaliser=invariant {SCALED}",
    "pqn": f"network.hidden=[17,8] agent.batch_size=5 network.activation=gelu {SCALED}",
    "reinforce": f"env.options.actions=bounded agent.bound_penalty=0.1 agent.update_every=21 {DICT}",
    "a2c": "agent.optimiser=rmsprop agent.momentum=0.5 network.activation=elu agent.shared_network=true",
    "ppo": f"env.options.actions=bounded agent.batch_size=5 network.norm=batch "
    f"schedule.clip.shape=linear {SCALED}",
    "ddpg": f"agent.noise=ou network.activation=leaky_relu agent.optimiser=sgd agent.momentum=0.5 {DICT}",
    "td3": f"agent.actor_delay=3 agent.bound_penalty=0.1 network.norm=layer {PRIORITIES}",
    "sac": f"agent.noise=gaussian agent.gradient_steps=2 agent.overlap=true {PRIORITIES} {SCALED}",
    "tqc": f"agent.quantiles=5 agent.critics=3 {PRIORITIES}",
    "mappo": f"agent.batch_size=5 {SCALED}",
    "qmix": f"agent.mixer_width=6 network.activation=tanh {PRIORITIES} {SCALED}",
    "vdn": "agent.target_update=none",
    "maddpg": f"agent.critic_sees=all agent.action_penalty=0.1 {PRIORITIES}",
}
every_agent = pytest.mark.parametrize("agent", CASES)


def started(agent, engine):
    # A smaller epsilon would blow a gradient that is only rounding up to a whole step.
    return start(configure(agent, f"agent.engine={engine} {CASES[agent]}", wishes="agent.optimiser_eps=1e-2"))


def with_the_tapes_noise(loop):
    """Makes PyTorch draw the normal numbers that the compiled engine does."""
    agent, source = getattr(loop.agent, "player_agent", loop.agent), {}

    def seeded(method, purpose, counter):
        def call(*args):
            source.update(
                seed=agent.setup.seed_for(purpose), at=getattr(loop.clock, counter), place=itertools.count()
            )
            return method(*args)

        return call

    def uniform(size):
        draw_uniform(
            draws := np.empty((1, size), np.float32), source["seed"], source["at"], next(source["place"])
        )
        return torch.from_numpy(draws)

    def randn_like(x):
        return ((-2 * uniform(x.numel()).log()).sqrt() * (2 * torch.pi * uniform(x.numel())).cos()).view(
            x.shape
        )

    agent.update, agent.act = (
        seeded(agent.update, "updates", "updates"),
        seeded(agent.act, "noisy layers", "steps"),
    )
    return mock.patch.object(torch, "randn_like", randn_like)


def test_every_agent_with_a_network_runs_compiled_and_is_among_the_cases():
    with_network = {agent for agent in AGENTS if "engine" in composed(agent)["agent"]}
    assert with_network == set(CASES) == {agent for agent in AGENTS if "compiled" in engines(agent)}


@every_agent
def test_both_take_the_same_steps_and_go_on_from_each_others_state(agent):
    ours, theirs = play(started(agent, "compiled"), 120), started(agent, "torch")
    with with_the_tapes_noise(theirs):
        play(theirs, 120)
        assert ours.clock.updates == theirs.clock.updates > 2
        states = [copy.deepcopy(loop.state_dict()) for loop in (ours, theirs)]
        assert_same_state(*(state["agent"] for state in states))
        assert ours.resume(states[1]) and theirs.resume(states[0])
        assert_same_policy(play(ours, 200).policy_state(), play(theirs, 200).policy_state(), 1e-4)
    assert ours.agent.metrics() == pytest.approx(theirs.agent.metrics(), rel=1e-3, abs=1e-4)


def assert_same_state(found, expected):
    found, expected = flattened(found, lists=True), flattened(expected, lists=True)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        if isinstance(value, list | tuple):
            assert_same_state(dict(enumerate(found[name])), dict(enumerate(value)))
        elif np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[name], value, 1e-3, 1e-4, err_msg=name)
        elif not name.endswith("frames"):  # which are floats, as bytes
            np.testing.assert_array_equal(found[name], value, err_msg=name)


def test_dropout_drops_its_share_in_updates_and_nothing_while_acting():
    loop = play(start(configure("dqn", "network.dropout=0.5 agent.engine=compiled")), 40)
    net, kept = loop.agent.policy.net, torch.zeros(4000, 16)
    np.testing.assert_allclose(loop.agent.policy.action_values(loop.obs), predict(net, loop.obs), atol=1e-6)
    net.dropout0.register_forward_hook(lambda _, inputs, out: kept.copy_(out / inputs[0]).new_zeros(()) + out)
    obs = np.ones((4000, 3), np.float32)
    loop.agent.recorded(lambda obs, mask: net(obs), [obs], 1).run(4000)
    assert set(kept[kept.isfinite()].tolist()) == {0, 2}
    assert kept.nanmean().item() == pytest.approx(1, abs=0.03)
