"""Builds tiny runs in this process, with no folder and no tracking."""

import contextlib
import dataclasses
import functools
import math

import numpy as np
import torch

from rlrun.agents.actor_critic import Steps, steps_of
from rlrun.agents.base import Agent, Fixed
from rlrun.agents.off_policy import Transitions
from rlrun.agents.reinforce import Reinforce
from rlrun.attributes import to_numpy
from rlrun.config.layers import changed, flattened
from rlrun.config.library import Library
from rlrun.config.overrides import as_changes
from rlrun.envs.base import Step
from rlrun.errors import UserError
from rlrun.importing import import_class
from rlrun.networks.spec import plain_layers
from rlrun.runs import archive
from rlrun.runs.schema import RunSettings
from rlrun.tracking.progress import Progress
from rlrun.training.building.check import check
from rlrun.training.loop import Loop
from rlrun.training.stop import StopRequest
from rlrun.training.stopwatch import Stopwatch
from rlrun.training.threads import prepare_torch

LIBRARY = Library()
OFFLINE = ("bc", "iql", "td3_bc")  # they need data, and have test_offline.py
AGENTS, RULES = [each for each in LIBRARY.options("agent") if each not in OFFLINE], LIBRARY.options("explore")

# Each applies to the agents that have its key. They keep runs tiny, and apart from any tuning of conf/.
SMALL = """
    device=cpu threads=1 env.num_envs=4 train.steps=1000 eval.episodes=20 network.hidden=[16]
    agent.lr=0.01 agent.gamma=0.9 agent.update_every=16 agent.gradient_steps=1 agent.batch_size=8
    agent.warmup_steps=16 agent.n_step=2 agent.replay.capacity=64 agent.epochs=2 agent.atoms=11
    agent.optimiser=adam agent.normalise_obs=false agent.normalise_reward=false
    schedule.lr.shape=linear schedule.lr.start=1 schedule.lr.end=0 schedule.lr.length=1
    schedule.epsilon.shape=linear schedule.epsilon.start=1 schedule.epsilon.length=0.5
    agent.population=6 agent.episodes=1 agent.add_node=0.3
    explore.network.hidden=[8] explore.network.capacity=64 explore.network.batch_size=4
"""


@functools.cache
def composed(agent, network="mlp", explore="epsilon", env="gym"):
    """Composing takes longer than most tests do, so it is done once and the values are then changed."""
    choices = [f"agent={agent}", f"network={network}", f"explore={explore}", f"env={env}"]
    values = LIBRARY.values(choices + ["env.id=tests.toys:Match-v0"] * (env in ("gym", "pettingzoo")))
    if "memory" in values["network"]:  # composing would put an encoder's keys beneath it
        values["network"] = composed(agent, "linear")["network"] | values["network"]
    return {key: value for key, value in values.items() if key in RunSettings.__annotations__}


parsed = functools.cache(lambda words: as_changes(words.split()))


def layers(hidden=(), activation="relu", **more):
    return dataclasses.replace(plain_layers(*hidden), activation=activation, **more)


def agent_class(agent):
    return import_class(composed(agent)["agent"]["_target_"], "agent", Agent)


def configure(agent, overrides="", *, wishes="", network="mlp", explore="epsilon", pair=False):
    """`wishes` are overrides that are dropped where the agent lacks the key.

    With `pair`, or for an agent that needs several players, the task has two players.
    """
    kind = agent_class(agent)
    pair = pair or kind.needs == "players" or kind.central_critic
    values = composed(agent, network, explore, kind.game or ("pettingzoo" if pair else "gym"))
    known = flattened(values)
    changes = {key: value for key, value in (parsed(SMALL) | parsed(wishes)).items() if key in known}
    if network in ("linear", "gru", "lstm"):
        del changes["network.hidden"]
    changes["env.options.actions"] = kind.actions[0]
    if agent == "controller":
        actions = (changes | parsed(overrides))["env.options.actions"]
        changes["agent.function"] = f"tests.toys:{'choose' if actions == 'discrete' else 'steer'}"
    if kind.needs in ("states", "model") or explore != "epsilon":
        changes["env.options.obs"] = "index"
    changes |= parsed(overrides)
    if kind.game:
        changes = {key: value for key, value in changes.items() if key in known}
    elif pair:
        toy = changes.get("env.id", values["env"]["id"])
        changes["env.id"] = toy.replace("toys", "teams").removesuffix("-v0")
    return check(changed(values, changes))


def engines(agent):
    if "engine" not in composed(agent)["agent"]:
        return ["none"]
    try:
        configure(agent, "agent.engine=compiled")
    except UserError:
        return ["torch"]
    return ["compiled", "torch"]


def start(config):
    prepare_torch(config)
    loop = Loop(config)
    loop.begin_episodes()
    return loop


def play(loop, until=None):
    loop.take_changes()
    loop.run(until or loop.clock.budget, math.inf, StopRequest(), Stopwatch(Progress()))
    return loop


def build(agent, overrides="", **more):
    """An agent that has not yet played."""
    return start(configure(agent, overrides, **more)).agent


def learns(agent_class):
    return not issubclass(agent_class, Fixed)


def weights(loop):
    return archive.sha256(loop.policy_state())


def assert_resumes_exactly(config, folder, stop_at=92, end=200):
    """With 4 environments, step 92 is inside a rollout and an episode, and after replay has wrapped."""
    with contextlib.ExitStack() as loops:  # their environments may hold processes

        def started():
            return loops.enter_context(contextlib.closing(start(config)))

        unbroken = play(started(), end)
        expected = archive.sha256(unbroken.state_dict())

        stopped = play(started(), stop_at)
        assert stopped.statistics.lengths.any() or config.env.max_episode_steps == 1
        archive.write(folder / "state", {}, stopped.state_dict())
        resumed = started()
        assert resumed.resume(archive.read(folder / "state")[1])
        play(resumed, end)

        assert weights(resumed) == weights(unbroken)
        assert resumed.unlogged == unbroken.unlogged
        assert archive.sha256(resumed.state_dict()) == expected
        if learns(config.setup.player_agent or config.agent):
            assert 0 < stopped.clock.updates < resumed.clock.updates
            assert weights(stopped) != weights(resumed)


def step(obs, reward, terminated=False, truncated=False, valid=True, shares=None):
    """A Step of as many environments as `obs` has rows. A single flag stands for them all."""
    obs = obs if isinstance(obs, np.ndarray) else np.float32(obs)
    terminated, truncated, valid = (np.full(len(obs), flag) for flag in (terminated, truncated, valid))
    return Step(
        obs, np.array(reward, np.float64), terminated, truncated, terminated | truncated, valid, shares
    )


def set_weights(net, weights):
    for name, view in net.state_dict().items():
        view.detach().numpy()[...] = weights[name]


def set_table(net, table):
    """Makes a linear network give row i of `table` for the i-th one-hot input."""
    set_weights(net, {"out.weight": np.float32(table).T, "out.bias": 0})


def snapshot(net):
    return {name: to_numpy(value).copy() for name, value in net.state_dict().items()}


def shake(net, rng, size=0.3):
    """Moves the weights off their start, where biases are zero and a target equals its network."""
    set_weights(
        net, {name: value + size * rng.normal(size=value.shape) for name, value in snapshot(net).items()}
    )


def predict(net, obs):
    with torch.no_grad():
        return net(torch.from_numpy(obs)).numpy()


def updated(agent, sample):
    """Makes one update of an agent with replay, and returns the errors that it gives as priorities."""
    replay, errors = agent.replay, torch.zeros(len(sample.obs))
    replay.prioritise = lambda found: errors.copy_(found.detach())
    if not agent.setup.engine.is_compiled:
        agent.update(replay.tensors(sample))
        return errors.numpy()

    def update(obs, mask, next_obs, next_mask, action, reward, discount, weight):
        agent.update(Transitions(obs, action, reward, next_obs, discount, weight, mask, next_mask))

    columns = sample.obs, sample.next_obs, sample.action, sample.reward, sample.discount, sample.weight
    agent.recorded(update, columns, 2).run(len(errors))
    return errors.numpy()


def explored(agent, obs):
    """The actions, from -1 to 1, that an agent with bounded actions explores with."""
    count = agent.setup.num_envs
    agent.act(obs[np.arange(count) % len(obs)])
    return agent.exploration.chosen.reshape(count, *agent.setup.action_shape)[: len(obs)].copy()


def update_on(agent, batch):
    """Makes one update of an on-policy agent."""
    if isinstance(agent, Reinforce):
        agent.learn_from(batch)
    elif agent.setup.engine.is_compiled:
        recorded = agent.recorded(
            lambda obs, mask, *rest: agent.update(Steps(obs, *rest, mask)), batch[:5], 1
        )
        recorded.run(len(batch.obs))
    else:
        agent.update(steps_of(agent.policy, batch))


def listen(agent, loop=None):
    """Returns a function that gives the one rollout that an on-policy agent goes on to learn from."""
    if loop:
        loop.kernels = loop.quiet = None  # they hold the agent's own `learn`
    batches = []
    if hasattr(agent, "rollouts"):
        agent.learn = lambda: batches.append(agent.rollouts.buffer.experience.rows(agent.rollouts.items()))
    else:
        agent.learn_from = batches.append
    return lambda: batches[0]


class Twin:
    """A copy of an MLP in float64, written apart from both engines, for autograd to differentiate."""

    def __init__(self, net, activation=torch.relu):
        self.net, self.activation = net, activation
        self.weights = {
            name: torch.tensor(value, dtype=torch.float64, requires_grad=True)
            for name, value in snapshot(net).items()
        }

    def __call__(self, *inputs):
        x = torch.cat([torch.as_tensor(part).double() for part in inputs], dim=1)
        for layer in [name.removesuffix(".bias") for name in self.weights if name.endswith(".bias")]:
            x = x @ self.weights[f"{layer}.weight"].T + self.weights[f"{layer}.bias"]
            x = x if layer == "out" else self.activation(x)
        return x

    def assert_stepped_down(self, loss):
        """After one step under UNIT_STEP, what the real network's weights lost is the gradient."""
        gradients = torch.autograd.grad(loss, list(self.weights.values()), retain_graph=True)
        assert max(gradient.abs().max() for gradient in gradients) > 1e-3
        for (name, before), gradient in zip(self.weights.items(), gradients, strict=True):
            moved = before.detach().numpy() - snapshot(self.net)[name]
            np.testing.assert_allclose(moved, gradient, rtol=1e-4, atol=3e-6, err_msg=name)


UNIT_STEP = (
    "agent.optimiser=sgd agent.lr=1 agent.momentum=0 agent.max_grad_norm=null network.activation=relu "
)
