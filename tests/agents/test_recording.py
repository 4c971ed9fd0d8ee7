"""A user's subclass or module runs compiled with nothing declared, or on PyTorch. No value is ever frozen."""

import functools
import gc
import re
import signal

import pytest
import torch

import rlrun
from rlrun.compiler.guards import Guards
from rlrun.compiler.recording import record
from rlrun.training.run import describe
from tests.agents import python_state, researchers
from tests.agents.rig import AGENTS, assert_resumes_exactly, composed, configure, play, start, weights
from tests.agents.test_engines import with_the_tapes_noise
from tests.snapshots.test_snapshots import assert_same_policy

GENTLE = "agent.optimiser_eps=1e-2"  # a smaller one would blow rounding up to whole steps
RESEARCHERS = {
    "Switched": "a Python branch",
    "Counted": "`self.calls`",
    "SetElsewhere": "observe sets",
    "FromGlobal": "`STRENGTH`",
    "Sometimes": "`random.random`",
    "ByValue": "a Python branch",
}
MODULES = {
    "Centred": "depend on the others in its batch",
    "Noisy": "a random draw while acting",
    "Tracking": "changes its own state",
    "Fading": "`self.scale`",
    "Convolving": "grouped or dilated (python_state.py, line",
}


def words_for(name):
    if issubclass(kind := getattr(researchers, name, None) or getattr(python_state, name), torch.nn.Module):
        return "dqn", f"{GENTLE} network._target_={kind.__module__}.{name}"
    return "sac" if name == "Smooth" else "dqn", f"{GENTLE} agent._target_={kind.__module__}.{name}"


def on_both_engines(name, more=""):
    agent, words = words_for(name)
    return (start(configure(agent, f"{words} {more} agent.engine={engine}")) for engine in ("auto", "torch"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Munchausen", "Smooth", "Annealed", "Residual", *python_state.COMPILED])
def test_it_runs_compiled_and_learns_what_pytorch_does(name):
    ours, theirs = on_both_engines(name, "agent.normalise_reward=true")
    assert ours.config.values["agent"]["engine"] == "compiled" and ours.kernels, ours.setup.engine.reason
    with with_the_tapes_noise(theirs):
        assert_same_policy(play(ours, 300).policy_state(), play(theirs, 300).policy_state(), 1e-4)
    assert ours.agent.metrics() == pytest.approx(theirs.agent.metrics(), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", ["Smooth", "Accumulating", "Residual"])
def test_it_resumes_to_the_bit(name, tmp_path):
    assert_resumes_exactly(configure(*words_for(name)), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cause"), (RESEARCHERS | python_state.ON_PYTORCH | MODULES).items())
def test_what_a_tape_would_freeze_runs_on_pytorch_and_is_named(name, cause):
    ticks, (agent, words) = python_state.TICKS, words_for(name)
    config = configure(agent, words)
    assert ticks == python_state.TICKS  # trying to record it has changed nothing
    loop = start(config)
    assert config.values["agent"]["engine"] == "torch" and cause in describe(loop)
    assert name in MODULES or re.search(r"(researchers|python_state)\.py, line \d+", describe(loop))
    learned = weights(play(loop, 64))
    assert learned == weights(play(start(configure(agent, f"{words} agent.engine=torch")), 64))
    with pytest.raises(rlrun.UserError, match=f"agent.engine=compiled cannot run .*{re.escape(cause)}"):
        start(configure(agent, f"{words} agent.engine=compiled"))


@pytest.mark.slow
@pytest.mark.parametrize("name", python_state.CHANGES)
def test_a_change_from_outside_takes_effect_as_in_pytorch(name, monkeypatch):
    policies = []
    for loop in [*on_both_engines(name), next(on_both_engines(name))]:
        for owner, key in (
            (python_state, "LEVEL"),
            (python_state.CONFIG, "level"),
            (python_state.OfClass, "level"),
        ):
            monkeypatch.setattr(owner, key, 1.0)
        play(loop, 100)
        if len(policies) < 2:
            python_state.CHANGES[name](loop.agent)
        policies.append(play(loop, 200).policy_state())
    assert loop.setup.engine.is_compiled
    assert_same_policy(policies[0], policies[1], 1e-4)
    with pytest.raises(AssertionError):
        assert_same_policy(policies[0], policies[2], 1e-3)


@pytest.mark.parametrize("name", python_state.PATCHED)
def test_a_method_that_is_replaced_on_a_part_is_called(name):
    ours, theirs = on_both_engines(name)
    assert ours.setup.engine.is_compiled
    assert_same_policy(play(ours, 200).policy_state(), play(theirs, 200).policy_state(), 1e-4)


def test_a_loss_that_is_patched_into_our_class_is_watched_too(monkeypatch):
    loss, calls = rlrun.DQN.loss, []
    monkeypatch.setattr(
        rlrun.DQN, "loss", lambda self, batch: calls.append(1) or len(calls) * loss(self, batch)
    )
    assert "a change to Python state" in describe(start(configure("dqn")))


def test_neither_the_collector_nor_ctrl_c_disturbs_a_recording():
    seen, x, guards, threshold = [], torch.ones(()), Guards(), gc.get_threshold()

    class Pressing(torch.Tensor):
        __neg__ = staticmethod(functools.partial(signal.raise_signal, signal.SIGINT))

    keys = x.as_subclass(Pressing)
    before = signal.signal(signal.SIGINT, lambda *_: seen.append("signal"))
    gc.callbacks.append(lambda *_: None)
    gc.set_threshold(1)
    try:
        instructions = record(lambda: (-keys, x.add_(1)), guards=guards)
    finally:
        gc.callbacks.pop(), gc.set_threshold(*threshold), signal.signal(signal.SIGINT, before)
    assert instructions and seen == ["signal"]


@pytest.mark.slow
def test_state_that_keeps_changing_is_named():
    loop = next(on_both_engines("Attribute"))
    with pytest.warns(UserWarning, match=r"`self.level` \(python_state.py, line \d+\) keeps changing"):
        for steps in range(40, 1000, 8):
            vars(play(loop, steps).agent).update(level=float(steps))


def test_a_change_by_the_environment_takes_effect_at_that_step(monkeypatch):
    policies = []
    for loop in on_both_engines("Global"):
        monkeypatch.setattr(python_state, "LEVEL", 1.0)

        env = loop.envs.singles[0].env

        def step(*args, loop=loop, step=env.step):
            python_state.LEVEL = 30.0 * (loop.clock.steps % 32 == 28)
            return step(*args)

        env.step = step
        policies.append(play(loop, 200).policy_state())
    assert_same_policy(*policies, 1e-4)


def test_pytorch_takes_over_when_a_change_leads_to_what_cannot_be_recorded():
    ours, theirs = loops = list(on_both_engines("Frozen"))
    for loop in loops:
        play(loop, 100).agent.policy.net.out.register_forward_hook(
            lambda _, inputs, out: out * float(out.std())
        )
    with pytest.warns(UserWarning, match="PyTorch takes over"):
        assert_same_policy(play(ours, 200).policy_state(), play(theirs, 200).policy_state(), 1e-4)


def test_an_index_out_of_range_stops_the_run():
    loop = start(configure("dqn"))
    play(loop, 12).agent.replay.buffer.actions[:] = 3
    with pytest.raises(rlrun.RunError, match="out of range"):
        play(loop, 100)


@pytest.mark.slow
@pytest.mark.parametrize("agent", [agent for agent in AGENTS if "engine" in composed(agent)["agent"]])
def test_every_agent_takes_a_users_module_and_its_own_code_passes_the_watcher(agent):
    wishes = (
        "agent.normalise_obs=true agent.normalise_reward=true agent.replay.prioritised=true agent.noisy=false"
    )
    config = configure(agent, "network._target_=tests.agents.python_state.Residual", wishes=wishes)
    assert config.setup.engine.is_compiled, config.setup.engine.reason
    assert play(start(config), 60).clock.updates
