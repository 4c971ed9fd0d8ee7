"""What must hold for every agent in conf/agent, on each kind of action and each engine that it takes,
and for every exploration rule.
"""

import math

import numpy as np
import pytest
import torch

from rlrun import SAC, TD3
from rlrun.agents.actor_critic import ActorCritic
from rlrun.agents.dqn import DQN
from rlrun.agents.independent import Independent
from rlrun.agents.maddpg import MADDPG
from rlrun.agents.pqn import PQN
from rlrun.agents.qmix import QMix, players_q
from rlrun.agents.tabular import TablePolicy
from rlrun.compiler.streams import Noise
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.runs import archive, checkpoint
from rlrun.training.building.check import check
from rlrun.training.building.fit import Mismatch
from rlrun.training.evaluation import evaluate
from tests.agents.rig import (
    AGENTS,
    RULES,
    Twin,
    agent_class,
    assert_resumes_exactly,
    configure,
    engines,
    explored,
    learns,
    play,
    start,
    weights,
)
from tests.toys import ACTIONS

CASES = [
    (agent, actions, engine, "epsilon")
    for agent in AGENTS
    for actions in agent_class(agent).actions
    for engine in engines(agent)
]
EXPLORING = {"dqn": "compiled", "q_learning": "none", "sarsa": "none"}
NETWORK = "evalue explore.counter=network explore.network.lr=0.01"
CASES += [
    (agent, "discrete", "compiled" if rule == NETWORK else engine, rule)
    for agent, engine in EXPLORING.items()
    for rule in [*RULES, "evalue explore.use=reward", "lll explore.lll_on=epsilon", NETWORK]
    if rule != "epsilon"
]
CASES.append(("dqn", "discrete", "torch", NETWORK))
PAIR = "pair"  # in place of a rule: independent learners, in a task for two
CASES += [
    ("dqn", "discrete", "compiled", PAIR),
    ("ppo", "bounded", "compiled", PAIR),
    ("ddpg", "bounded", "torch", PAIR),
]
ANY_TASK = [agent for agent in AGENTS if not agent_class(agent).game]
# Unbounded actions take the path of bounded ones, less the clipping, so the long tests play them once.
LEARNERS = [case for case in CASES if learns(agent_class(case[0])) and case[1:3] != ("unbounded", "torch")]
WITH_VALUES = [case for case in LEARNERS if case[1] != "unbounded" and case[0] != "neat"]
every_case = pytest.mark.parametrize("case", CASES, ids="-".join)


def long_cases(cases):
    """The quick tests play each agent once, and leave PyTorch and other actions and rules to the slow."""
    firsts = {case[0]: case for case in reversed(cases) if case[2] != "torch"}.values()
    return [
        pytest.param(case, id="-".join(case), marks=() if case in firsts else pytest.mark.slow)
        for case in cases
    ]


def configured(case, overrides="", wishes=""):
    agent, actions, engine, rule = case
    rule, _, options = rule.partition(" ")
    config = configure(
        agent,
        f"env.options.actions={actions} {options} {overrides}",
        wishes=f"agent.engine={engine} {wishes}",
        explore="epsilon" if rule == PAIR else rule,
        pair=rule == PAIR,
    )
    assert config.setup.engine.name == engine
    return config


@torch.no_grad()
def state_values(agent, obs):
    if isinstance(agent.setup.obs_space, MultiAgentSpace):
        obs = np.stack([obs, obs], axis=1)
    if isinstance(agent, Independent):
        return state_values(agent.player_agent, agent._rows(obs))
    if isinstance(agent, DQN | PQN) or isinstance(agent.policy, TablePolicy):
        return agent.policy.action_values(obs).max(axis=1)
    if isinstance(agent.policy, ActorCritic):
        return agent.policy.state_values(obs)
    if isinstance(agent, QMix):
        q = players_q(Twin(agent.policy.net), torch.tensor(obs))
        return agent.total(q, q.argmax(2), torch.tensor(obs), None, list(map(Twin, agent.mixer))).numpy()
    obs, actions = torch.tensor(obs), torch.tensor(explored(agent, obs))
    if isinstance(agent, MADDPG):
        return Twin(agent.critics[1])(agent.critic_input(1, obs, actions))[:, 0].numpy()
    assert isinstance(agent, SAC | TD3), "say here how to read this agent's value function"
    return Twin(agent.critics.online[0])(obs, actions).mean(1).numpy()


def learned_return(case, toy, more=""):
    replays = hasattr(configured(case).setup.settings, "replay")
    config = configured(
        case,
        f"env.id=tests.toys:{toy}-v0 env.num_envs=8 network.hidden=[32,32] "
        f"train.steps={6400 if replays else 6000}",
        f"agent.gamma=0.5 agent.update_every={8 if replays else 40} agent.tau=0.1 agent.lr=0.01 "
        "agent.batch_size=40 agent.replay.capacity=2000 agent.warmup_steps=200 agent.n_step=1 "
        "agent.noise_sigma=0.3 agent.temperature=0.02 agent.v_min=-1 agent.v_max=3 agent.log_std=-1 "
        "agent.atoms=41 agent.action_penalty=0 explore.with_epsilon=true "
        f"agent.entropy_weight=0 {'agent.lr=0.2' * (agent_class(case[0]).needs == 'states')} {more}",
    )
    if case[0] == "neat":  # it learns once for each generation, and from returns alone
        gentle = "agent.nudge_size=0.1 agent.redraw=0.02 agent.add_node=0 agent.episodes=2"
        config = configured(
            case,
            f"env.id=tests.toys:{toy}-v0 env.num_envs=100 agent.population=50 train.steps=40000 {gentle}",
        )
    loop = start(config)
    before = evaluate(loop.agent.policy, config)["return_mean"]
    return before, evaluate(play(loop).agent.policy, config)["return_mean"]


@pytest.mark.parametrize("case", long_cases(LEARNERS))
def test_it_learns_the_best_policy(case):
    # DDPG follows the slope of one critic, and a higher discount makes the delayed pay's slope steeper.
    before, after = learned_return(case, "Later", "agent.gamma=0.9" * (case[0] == "ddpg"))
    assert before < 0.8 * 3.5 and after > 0.95 * 3.5


@pytest.mark.parametrize("agent", ["dqn", "ppo"])
def test_that_policy_is_not_found_without_looking_ahead(agent):
    assert learned_return((agent, "discrete", "compiled", "epsilon"), "Later", "agent.gamma=0")[1] < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    long_cases([case for case in LEARNERS if case[3] == "epsilon" and agent_class(case[0]).needs is None]),
)
def test_it_learns_from_every_key_of_a_dict(case):
    before, after = learned_return(case, "Halves", "agent.gamma=0.2 agent.normalise_obs=true")
    assert before < 4 and after > 4.75


@pytest.mark.parametrize("ends", [False, True], ids=["time limit", "true end"])
@pytest.mark.parametrize("case", long_cases(WITH_VALUES))
def test_it_bootstraps_through_a_time_limit_but_not_through_a_true_end(case, ends):
    config = configured(
        case,
        f"env.id=tests.toys:Wage-v0 env.options.ends={ends} train.steps=1600 "
        f"env.num_envs=2 agent.lr={1 if agent_class(case[0]).needs == 'states' else 0.05}",
        # A reward bonus is part of the values that are learned, so here it fades out.
        "schedule.bonus.shape=linear schedule.bonus.length=0.25 agent.update_every=12 "
        "agent.batch_size=32 agent.replay.capacity=500 agent.n_step=3 agent.tau=0.5 agent.epochs=1 "
        "agent.target_update=soft agent.v_min=0 agent.v_max=14 agent.atoms=15 agent.max_grad_norm=null "
        "agent.temperature=1e-6 agent.learn_temperature=false",
    )
    agent = play(start(config)).agent
    for time in (0, 4, 7) if ends else (0,):
        values = state_values(agent, np.eye(9, dtype=np.float32)[[time] * 2])
        assert values == pytest.approx(sum(0.9**k for k in range(8 - time)) if ends else 10, abs=0.35)


@pytest.mark.slow
@every_case
def test_a_seed_repeats_and_another_differs(case):
    def outcome(seed):
        loop = play(start(configured(case, f"seed={seed}")), 120)
        return weights(loop), (loop.unlogged, loop.obs.tolist())

    first, again, other = outcome(0), outcome(0), outcome(1)
    assert first == again
    assert first[1] != other[1]
    assert first[0] != other[0] or not learns(agent_class(case[0]))


@every_case
def test_it_resumes_exactly(case, tmp_path):
    assert_resumes_exactly(configured(case), tmp_path)


@every_case
def test_a_checkpoint_reloads_to_the_same_actions(case, tmp_path):
    config = configured(case, wishes="agent.normalise_obs=true")
    loop = play(start(config), 120)
    config.checkpoint(tmp_path / "policy", 120, loop.policy_state()).write()
    stored = checkpoint.load(tmp_path / "policy")
    # Under another seed, whatever the file lacked would start differently.
    elsewhere = check(stored.config | {"seed": 99})
    loaded = elsewhere.new_policy()
    stored.load_into(loaded)

    if getattr(config.setup.settings, "noisy", False):  # a stored policy plays by its mean weights
        for noise in loop.agent.policy.net.buffers():
            noise.zero_()
    obs = np.random.default_rng(0).normal(size=(200, *config.setup.obs_space.shape)).astype(np.float32)
    for deterministic in True, False:
        actions = loaded.act(obs, Noise(range(200)), deterministic)
        np.testing.assert_array_equal(actions, loop.agent.policy.act(obs, Noise(range(200)), deterministic))
        assert all(
            action in config.setup.action_space
            for action in actions.reshape(-1, *config.setup.action_space.shape)
        )


@pytest.mark.slow
@every_case
def test_evaluating_and_saving_disturb_nothing(case):
    config = configured(case, "eval.episodes=2 eval.deterministic=false")
    expected = weights(play(start(config), 120))
    loop = play(start(config), 60)
    before = archive.sha256(loop.state_dict())
    evaluate(loop.agent.policy, config)
    assert archive.sha256(loop.state_dict()) == before
    assert weights(play(loop, 120)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("agent", ANY_TASK)
@pytest.mark.parametrize(
    "wishes",
    [
        "env.num_envs=1",
        "env.num_envs=7 agent.update_every=2",
        "env.num_envs=1 agent.update_every=1 agent.batch_size=1 agent.warmup_steps=0",
        "agent.batch_size=500",
        "agent.replay.capacity=1 agent.n_step=20 env.frame_stack=3",
        "env.max_episode_steps=1 agent.normalise_obs=true agent.normalise_reward=true",
    ],
)
def test_odd_sizes_train(agent, wishes):
    if agent_class(agent).needs in ("states", "model"):  # a table has no row for a stack of frames
        wishes = wishes.removesuffix(" env.frame_stack=3")
    loop = play(start(configure(agent, wishes=wishes)), 40)
    assert all(math.isfinite(value) for value in loop.agent.metrics().values())
    assert (loop.clock.updates > 0) == learns(type(loop.agent))


@pytest.mark.slow
@pytest.mark.parametrize("agent", ANY_TASK)
@pytest.mark.parametrize(("obs", "size"), [("index", 3), ("bits", 3), ("dict", 4)])
def test_observations_of_other_spaces_train(agent, obs, size):
    takes = {"states": ("index", "bits"), "model": ("index",)}.get(agent_class(agent).needs)
    if takes and obs not in takes:
        with pytest.raises(Mismatch, match=f"agent={agent} cannot play Match"):
            configure(agent, f"env.options.obs={obs}")
        return
    loop = play(start(configure(agent, f"env.options.obs={obs}")), 40)
    assert loop.envs.layout.flat(loop.obs).shape == (
        (4, 2, size) if loop.agent.needs == "players" or agent == "mappo" else (4, size)
    )
    assert (loop.clock.updates > 0) == learns(type(loop.agent))


@pytest.mark.parametrize("agent", ANY_TASK)
def test_actions_that_it_does_not_declare_are_refused(agent):
    for actions in ACTIONS:
        if actions in agent_class(agent).actions:
            configure(agent, f"env.options.actions={actions}")
        else:
            with pytest.raises(Mismatch, match=f"agent={agent} cannot play Match"):
                configure(agent, f"env.options.actions={actions}")


@pytest.mark.parametrize("actions", ACTIONS)
def test_random_play_is_even(actions):
    agent = start(configure("random", f"env.options.actions={actions}")).agent
    played = agent.policy.act(np.zeros((6000, 3), np.float32), Noise(range(6000)), deterministic=True)
    mean, spread = {
        "discrete": (1, math.sqrt(2 / 3)),
        "bounded": ([0.5, 0.5], [3 / math.sqrt(12), 1 / math.sqrt(12)]),
        "unbounded": (0, 1),
    }[actions]
    assert played.mean(axis=0) == pytest.approx(mean, abs=0.04)
    assert played.std(axis=0) == pytest.approx(spread, rel=0.03)
