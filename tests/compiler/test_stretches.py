"""A compiled stretch or evaluation ends, to the bit, where the same steps taken from Python do."""

import copy
import signal

import numpy as np
import pytest

from rlrun.errors import Diverged, Interrupted
from rlrun.runs import archive
from rlrun.training import evaluation
from rlrun.training.building.compose import compose
from rlrun.training.stop import StopRequest
from tests.agents.rig import LIBRARY, assert_resumes_exactly, play, set_weights, snapshot, start

SMALL = "~preset env.num_envs=4 network.hidden=[16] train.steps=2000 env.max_episode_steps=40"
DQN = "agent=dqn agent.warmup_steps=16 agent.batch_size=8 agent.replay.capacity=64"
SCALED = "agent.normalise_obs=true agent.normalise_reward=true"
CASES = {
    "dqn": f"{DQN} env=flappybird env.max_episode_steps=70",
    "prioritised": f"{DQN} env=cartpole agent.replay.prioritised=true agent.distributional=true {SCALED} "
    "agent.normaliser=clipped agent.v_min=-10 agent.v_max=10",
    "ppo": f"agent=ppo env=cartpole agent.update_every=32 agent.batch_size=12 {SCALED}",
    "grid": f"{DQN} env=minatar network=grid network.convs=[[4,3,2]] env.max_episode_steps=9",
    "a2c": "agent=a2c env=gridworld env.options.slip=0.2 agent.update_every=16",
}
every_case = pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * (case == "grid")) for case in CASES]
)


def configured(case, more=""):
    words = dict(word.partition("=")[::2] for word in f"{SMALL} {CASES[case]} {more}".split())
    return compose([f"{key}={value}" if value else key for key, value in words.items()], LIBRARY)


def from_python(config):
    loop = start(config)
    loop.compiled = None
    return play(loop)


def assert_alike(loop, other):
    assert loop.unlogged == other.unlogged
    assert archive.sha256(loop.state_dict()) == archive.sha256(other.state_dict())


@every_case
def test_where_a_stretch_is_cut_changes_no_bit(case):
    config = configured(case)
    whole, cut = start(config), start(config)
    assert whole.compiled
    play(whole)
    for until in *np.sort(np.random.default_rng(0).integers(1, 2000, 30)).tolist(), 2000:
        play(cut, until)
    assert whole.clock.updates > 20 and len(whole.unlogged) > 20
    assert_alike(whole, cut)
    assert_alike(whole, from_python(config))


@every_case
def test_a_stretch_resumes_exactly(case, tmp_path):
    assert_resumes_exactly(configured(case), tmp_path, end=400)


@pytest.mark.parametrize(
    "ending", ["train.episodes=7", "train.stop_when_solved=true env.solved.goal=20 env.solved.episodes=3"]
)
def test_a_stretch_stops_at_the_episode_that_ends_the_run(ending):
    config = configured("ppo", ending)
    loop = play(start(config))
    assert loop.ended_early and loop.clock.steps < 2000
    assert_alike(loop, from_python(config))


def test_no_episode_is_lost_when_more_end_than_one_call_keeps():
    loop = play(start(configured("dqn", "env.max_episode_steps=1")))
    assert [episode[0] for episode in loop.unlogged] == np.repeat(range(4, 2001, 4), 4).tolist()


def test_a_stretch_reports_divergence():
    loop = start(configured("dqn"))
    set_weights(loop.agent.policy.net, dict.fromkeys(snapshot(loop.agent.policy.net), np.nan))
    with pytest.raises(Diverged, match="its q is nan"):
        play(loop)


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize("case", ["dqn", "ppo"])
def test_an_evaluation_is_the_same_from_python_and_on_any_threads(case, deterministic, monkeypatch):
    words = f"eval.episodes=150 eval.deterministic={deterministic} agent.normalise_obs=true"
    words += " env=flappybird env.max_episode_steps=70"
    config = configured(case, f"{words} threads=1")
    policy = play(start(config)).agent.policy
    before, alone = copy.deepcopy(policy.state_dict()), evaluation.evaluate(policy, config)
    assert evaluation.evaluate(policy, configured(case, f"{words} threads=3")) == alone
    monkeypatch.setattr(evaluation, "COMPILED_WAVE", 64)
    assert evaluation.evaluate(policy, config) == alone
    monkeypatch.setattr(evaluation, "can_compile_evaluation", lambda *_: False)
    assert evaluation.evaluate(policy, config) == alone
    assert alone["length_mean"] % 1  # episodes ended at different times
    np.testing.assert_equal(policy.state_dict(), before)


def test_an_evaluation_stops_when_asked():
    config, stop = configured("dqn"), StopRequest()
    stop.signal = signal.SIGINT
    with pytest.raises(Interrupted):
        evaluation.evaluate(start(config).agent.policy, config, stop=stop)


@pytest.mark.parametrize(
    "words",
    [
        f"{DQN} env=cartpole env.compiled=false env.vectorised=false env.frame_skip=2",
        f"agent=ppo env=pendulum agent.update_every=32 agent.batch_size=12 {SCALED}",
        "agent=sac env=pendulum agent.warmup_steps=16 agent.batch_size=8 agent.update_every=8",
    ],
    ids=["dqn", "ppo", "sac"],
)
def test_quiet_steps_of_outside_environments_change_no_bit(words):
    config = compose([*SMALL.split(), *words.split(), "train.steps=600"], LIBRARY)
    whole, cut, stepped = (start(config) for _ in range(3))
    assert whole.quiet
    stepped.quiet = None
    for until in 4, 5, 160, 164, 333, 600:
        play(cut, until)
    assert play(whole).clock.updates > 20 and len(whole.unlogged) >= 12
    assert_alike(whole, cut)
    assert_alike(whole, play(stepped))
