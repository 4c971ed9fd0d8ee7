"""Critics that see more than their policy: `env.critic_only`, and MAPPO's central critic."""

import gymnasium
import numpy as np
import pytest
import torch

from benchmarks.puzzles import Ferry
from rlrun.errors import UserError
from rlrun.training.building.compose import compose
from tests.agents.rig import assert_resumes_exactly, start
from tests.agents.test_sets import REPLAY, as_loaded, trained
from tests.teams import Whisper

PEEK = "env=gym env.factory=tests.crowds:Peek env.critic_only=[hidden] device=cpu"
FERRY = (
    "env=gym env.factory=benchmarks.puzzles:Ferry env.critic_only=[tide] env.num_envs=4 network.hidden=[8]"
)
TEAM = """agent=mappo env=pettingzoo env.id=tests.teams:Whisper agent.update_every=16 agent.epochs=1
    network.hidden=[8]"""
SMALL = {
    "ppo": "agent.update_every=16 agent.epochs=1",
    "a2c": "agent.update_every=16",
    "sac": REPLAY,
    "td3": REPLAY,
}


def inputs_read(net, obs, *more):
    """The parts of the observation that the network's outputs depend on."""
    obs = {name: part.clone().requires_grad_() for name, part in obs.items()}
    net(obs, *more).sum().backward()
    return {name for name, part in obs.items() if part.grad is not None and part.grad.any()}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, "") for name in SMALL),
        ("ppo", "env.options.picture=true"),
        ("ppo", "network=gru"),
        ("sac", "network._target_=tests.networks.own.Plain"),
    ],
)
def test_only_critics_read_the_part(name, words):
    loop = start(
        compose(f"agent={name} {PEEK} agent.engine=torch env.options.actions=bounded {words}".split())
    )
    agent, obs = loop.agent, loop.agent.policy.tensors(loop.obs)[0]
    assert inputs_read(agent.policy.actor, obs) == {"seen"}
    if name in ("ppo", "a2c"):
        assert inputs_read(agent.policy.critic, obs) == {"seen", "hidden"}
    else:
        assert inputs_read(agent.critics.online[1], obs, torch.zeros(8, 1)) == {"seen", "hidden"}


def test_a_loaded_policy_neither_needs_nor_reads_the_part():
    policy = as_loaded(*trained(f"agent=ppo {FERRY} {SMALL['ppo']} agent.engine=torch"))
    obs = {"buoy": [0.5], "time": [3.0]}
    assert policy.observation_space.shape == (2,)
    assert policy(obs) == policy(obs | {"tide": [np.nan]}) == policy([0.5, 3.0]) != policy([-0.5, 3.0])


def test_an_agent_with_no_critic_never_gets_the_part():
    config = compose(f"agent=dqn {PEEK}".split())
    assert list(config.setup.layout.parts) == ["seen"]
    assert "hidden, since env.critic_only keeps it from the policy" in " ".join(config.env.notes())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"agent=ppo {PEEK} agent.shared_network=true", "would let the policy read"),
        (f"{TEAM} agent.shared_network=true", "would let the policy read"),
        (f"agent=ppo {PEEK} env.critic_only=[hiden]", "hiden is not a part of the observation. Did you mean"),
        (f"agent=ppo {PEEK} env.critic_only=[hidden,seen]", "leaves the policy nothing"),
        (f"agent=ppo {PEEK} env.read_as=flat", "with env.read_as=flat there are none"),
        ("agent=mappo env=cartpole", "which has one learner"),
        ("agent=mappo env=tictactoe", "whose players take turns"),
    ],
)
def test_what_would_leak_or_cannot_work_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        compose(words.split())


def blind_ferry():
    return gymnasium.wrappers.FilterObservation(Ferry(), ["buoy", "time"])


def test_a_stored_policy_is_scored_where_the_part_is_missing_and_starts_no_run_that_hides_another(cli):
    words = f"agent=ppo {FERRY} agent.engine=torch train.steps=64 eval.episodes=3 tracking.video_frames=0"
    result = cli("train", *words.split(), *SMALL["ppo"].split(), "--json")
    score = cli("eval", "latest", f"env.factory={__name__}:blind_ferry", "--allow-import", "--json")
    assert score["returns"] == result["eval"]["returns"]
    refusal = cli("train", *words.split(), "env.critic_only=[time]", "train.init_from=latest", status=2)
    assert "reads buoy, time, and here it would read buoy, tide" in refusal


@pytest.mark.parametrize("form", ["far", "dict", "none"])
def test_a_state_is_read_in_the_forms_that_environments_give_it(form):
    loop = start(compose(f"{TEAM} agent.engine=torch env.options.form={form}".split()))
    secret, team = loop.envs.games[0].env.secret, loop.setup.team
    wanted = {"far": [1e9 + secret], "dict": [secret, 2, 3], "none": []}[form]
    assert loop.obs[0, 0, team.seen : -team.mask].tolist() == pytest.approx(wanted, rel=0, abs=1e-6)


@pytest.mark.parametrize("has_state", [True, False])
def test_mappos_critic_reads_the_state_or_else_every_players_observation(has_state):
    loop = start(compose(f"{TEAM} agent.engine=torch env.options.has_state={has_state}".split()))
    policy, rows = loop.agent.policy.player_policy, loop.agent._rows(loop.obs)
    game = loop.envs.games[0].env
    own = [[game.cues[name], 1, 1] for name in "ab"]  # a cue, and the mask's flags
    state = [game.secret] if has_state else [*own[0], *own[1]]
    assert rows[1].tolist() == pytest.approx([0, 1, own[1][0], *state, 1, 1])

    def columns_read(net):
        net(inputs := torch.tensor(rows, requires_grad=True)).sum().backward()
        return inputs.grad.any(0).tolist()

    assert columns_read(policy.actor) == [True] * 3 + [False] * len(state) + [True] * 2
    assert all(columns_read(policy.critic))


@pytest.mark.parametrize("words", ["", "env.frame_stack=2", "network=gru"])
def test_a_loaded_team_needs_no_state_and_acts_as_in_evaluation(words):
    from rlrun.agents.actor import Actor

    loop, config = trained(f"{TEAM} agent.engine=torch env.options.actions=bounded {words}")
    policy, actor = as_loaded(loop, config), Actor(loop.agent.policy, [0], deterministic=True)
    envs, game = config.env.build(1, "eval"), Whisper(actions="bounded")
    rows, obs = envs.reset([3]), game.reset(seed=int(np.random.default_rng(3).integers(2**31)))[0]
    while game.agents:
        actions, wanted = policy({name: obs[name] for name in game.agents}), actor.act(rows)
        assert actions["b"] == pytest.approx(wanted[0, 1], abs=1e-6)
        rows, obs = envs.step(wanted, np.ones(1, np.bool_)).obs, game.step(actions)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        *(f"agent={name} {FERRY} {words} agent.engine=compiled" for name, words in SMALL.items()),
        f"{TEAM} agent.engine=compiled",
        f"{TEAM} network=lstm env.options.has_state=false",
    ],
)
def test_it_resumes_exactly(words, tmp_path):
    assert_resumes_exactly(compose(words.split()), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "raw", "inputs"),
    [
        (f"agent=ppo {FERRY} {SMALL['ppo']} env.frame_stack=2", False, {"obs": [2, 2]}),
        (f"agent=sac {FERRY} {REPLAY}", True, {"buoy": [1], "time": [1]}),
        (f"{TEAM} network=gru network.memory.size=4", False, {"obs": [2, 3], "memory": [8]}),
    ],
)
def test_the_exported_model_has_no_input_for_what_critics_read(words, raw, inputs):
    from rlrun.export.model import export

    loop, config = trained(words)
    exported = export(loop.agent.policy, config, raw)
    assert {name: each["shape"][1:] for name, each in exported.description["inputs"].items()} == inputs
    assert exported.agreement == 1


@pytest.mark.slow
def test_mappo_remembers_and_keeps_to_masks_while_a_player_leaves():
    words = f"{TEAM} network=gru network.hidden=[16] agent.update_every=128 agent.epochs=4 agent.lr=0.01"
    loop = trained(f"{words} env.num_envs=16 train.steps=8000", 8000)[0]
    assert np.mean(list(loop.recent_returns)[-50:]) > 0.9  # without memory it is 0.5


@pytest.mark.slow
def test_a_critic_that_sees_the_tide_learns_to_steer_sooner():
    def aim(words):
        loop = trained(
            f"agent=ppo env=gym env.factory=benchmarks.puzzles:Ferry train.steps=30000 {words}", 30000
        )[0]
        return np.mean([metrics["aim_sum"] for *_, metrics in loop.unlogged[-200:]])

    assert aim("env.critic_only=[tide]") > aim("env.omit=[tide]") + 1
