"""Each compiled form against its definition in PyTorch, under every setting that both take."""

import dataclasses
from collections import Counter
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.compiled.engine import FORMS
from rlrun.config.layers import flattened
from tests.agents.rig import AGENTS, agent_class, composed, configure, engines, play, start
from tests.snapshots.test_snapshots import assert_same_policy

FLAG = ["true", "false"]
CHOICES = {
    "agent.lr": [0.003, 0.01],
    "agent.gamma": [0.5, 0.99],
    "agent.update_every": [8, 12],
    "agent.optimiser": ["adam", "rmsprop", "sgd"],
    "agent.optimiser_eps": [1e-3, 1e-2],  # a smaller one would blow rounding up to whole steps
    "agent.momentum": [0, 0.5],
    "agent.max_grad_norm": ["null", 0.1],
    "agent.normalise_obs": FLAG,
    "agent.normalise_reward": FLAG,
    "agent.normaliser": ["clipped", "invariant"],
    "agent.return_spread": [1, 3],
    "schedule.discount.start": [1, 0.7],
    "agent.reward_clip": ["null", 0.5],
    "agent.batch_size": [1, 5, 16],
    "agent.n_step": [1, 3],
    "agent.warmup_steps": [0, 16],
    "agent.gradient_steps": [1, 2],
    "agent.tau": [0.05, 1],
    "agent.overlap": FLAG,
    "agent.replay.capacity": [24, 500],
    "agent.replay.prioritised": FLAG,
    "agent.replay.alpha": [0.3, 1],
    "agent.replay.beta": [0, 0.6],
    "agent.loss": ["mse", "huber"],
    "agent.target_update": ["soft", "hard", "none"],
    "agent.target_every": [10, 50],
    "agent.double": FLAG,
    "agent.dueling": FLAG,
    "agent.distributional": FLAG,
    "agent.atoms": [2, 11],
    "agent.v_min": [-2, 0.5, "null"],
    "agent.v_max": [1, 6, "null"],
    "agent.entropy_weight": [0, 0.2, -0.1],
    "schedule.entropy.start": [1, 0.5],
    "agent.value_weight": [0.1, 1],
    "agent.normalise_advantage": FLAG,
    "agent.log_std": [-1, 0.2],
    "agent.shared_network": FLAG,
    "agent.gae_lambda": [0, 0.9],
    "agent.epochs": [1, 3],
    "agent.baseline": FLAG,
    "agent.mixer": ["monotonic", "sum"],
    "agent.mixer_width": [1, 6],
    "agent.critic_sees": ["own", "all"],
    "agent.actor_lr_factor": [0.3, 1],
    "agent.action_penalty": [0, 0.1],
    "agent.bound_penalty": [0, 0.1],
    "agent.noise": ["gaussian", "ou"],
    "agent.noise_sigma": [0.1, 0.5],
    "agent.noise_theta": [0.1, 0.9],
    "agent.twin_critics": FLAG,
    "agent.temperature": [0.1, 1],
    "agent.learn_temperature": FLAG,
    "agent.target_entropy": ["null", 0.5],
    "agent.entropy_per_number": [-1, -2],
    "agent.actor_delay": [1, 3],
    "agent.target_noise": [0, 0.4],
    "agent.target_noise_clip": [0.1, 1],
    "agent.layer_norm": FLAG,
    "network.norm": ["none", "none", "layer"],
    "network.hidden": ["[]", "[9]", "[17,8]"],
    "network.activation": ["relu", "tanh"],
    "schedule.clip.start": [0.01, 0.2],
    "env.options.obs": ["vector", "dict"],
}
# Noisy layers and bfloat16 are PyTorch's alone. Pretraining takes long, and is in tests/snapshots.
APART = {"agent.name", "agent._target_", "agent.engine", "agent.noisy", "agent.precision", "agent.pretrain"}
APART |= {"agent.sequence_length", "agent.burn_in", "agent.dueling_hidden"}  # and so are memory and streams
WITH_A_FORM = ["dqn", "pqn", "reinforce", "a2c", "ppo", "ddpg", "td3", "sac", "qmix", "maddpg"]


def test_every_form_and_every_setting_is_among_those_tried():
    assert {agent_class(agent) for agent in AGENTS if "compiled" in engines(agent)} == set(
        map(agent_class, WITH_A_FORM)
    )
    assert {form for form in FORMS if hasattr(form, "Policy")} == set(map(agent_class, WITH_A_FORM))
    for agent in WITH_A_FORM:
        keys = flattened({"agent": composed(agent)["agent"]})
        assert keys.keys() - APART <= CHOICES.keys()
        assert {field.name for field in dataclasses.fields(agent_class(agent).Settings)} <= composed(agent)[
            "agent"
        ].keys()


def noise_of(form, clock):
    """In place of PyTorch's own, the noise that the compiled form drew in each update."""
    uses = Counter()

    def randn_like(actions):
        before, form.clock.updates = form.clock.updates, clock.updates
        noise = form.normals_for(uses[clock.updates], *actions.shape)
        form.clock.updates = before
        uses[clock.updates] += 1
        return torch.from_numpy(noise)

    return randn_like


@pytest.mark.parametrize("agent", WITH_A_FORM)
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(random=st.randoms(use_true_random=True))
def test_both_take_the_same_steps_and_log_the_same(agent, random):
    chosen = {key: random.choice(values) for key, values in CHOICES.items()}
    task = f"env.options.obs={chosen.pop('env.options.obs')}"
    task += f" env.options.actions={random.choice(agent_class(agent).actions)}"
    wishes = " ".join(f"{key}={value}" for key, value in chosen.items())
    ours = play(start(configure(agent, f"agent.engine=compiled {task}", wishes=wishes)), 100)
    theirs = start(configure(agent, f"agent.engine=torch {task}", wishes=wishes))
    with mock.patch.object(torch, "randn_like", noise_of(ours.agent, theirs.clock)):
        play(theirs, 100)
    assert type(ours.agent) in FORMS.values() and type(theirs.agent) not in FORMS.values()
    assert ours.clock.updates == theirs.clock.updates > 3
    assert_same_policy(ours.policy_state(), theirs.policy_state(), 1e-4)
    assert ours.agent.metrics() == pytest.approx(theirs.agent.metrics(), rel=1e-3, abs=1e-4)
