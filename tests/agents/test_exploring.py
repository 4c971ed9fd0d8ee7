"""Tabular updates and exploration rules, against hand-worked numbers."""

import math

import numpy as np
import pytest
import torch

from rlrun.agents.explore.strategy import epsilon_greedy, learned_tables
from rlrun.compiler.streams import Noise
from rlrun.runs import archive
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import greedy
from tests.agents.rig import (
    UNIT_STEP,
    Twin,
    assert_resumes_exactly,
    build,
    configure,
    play,
    shake,
    start,
    step,
)

STATES = np.eye(3, dtype=np.float32)
STEADY = "env.num_envs=1 schedule.lr.shape=constant schedule.epsilon.shape=constant schedule.epsilon.start=0 "


def table_agent(overrides="", agent="q_learning", explore="epsilon"):
    return build(agent, f"{STEADY} agent.lr=0.5 agent.gamma=0.5 {overrides}", explore=explore)


def see(learner, state, action, reward, next_state, **ending):
    """Works on an agent or on a rule."""
    return learner.observe(
        STATES[[state]], np.array([action]), step(STATES[[next_state]], [reward], **ending)
    )


def shares(actions):
    return np.bincount(actions, minlength=3) / len(actions)


def test_q_learning_looks_at_the_best_next_action():
    agent = table_agent()
    agent.policy.q[:] = [[1, 2, 3], [4, 10, 6], [7, 8, 9]]
    see(agent, 0, 1, 3, 1)
    see(agent, 0, 0, 3, 1, truncated=True)
    see(agent, 0, 2, 4, 1, terminated=True)
    see(agent, 0, 2, 99, 1, valid=False)
    assert agent.policy.q[0].tolist() == [(1 + 8) / 2, (2 + 8) / 2, (3 + 4) / 2]
    assert agent.clock.updates == 3


def test_sarsa_looks_at_the_action_really_taken_and_never_across_a_reset():
    agent = table_agent(agent="sarsa")
    agent.policy.q[:] = [[1, 2, 3], [4, 10, 6], [7, 8, 20]]
    see(agent, 0, 1, 3, 1)
    assert agent.policy.q[0, 1] == 2  # not yet
    see(agent, 1, 2, 1, 2, truncated=True)  # cut short: the action that would have been taken stands in
    assert agent.policy.q[0, 1] == (2 + 3 + 0.5 * 6) / 2
    assert agent.policy.q[1, 2] == (6 + 1 + 0.5 * 20) / 2
    see(agent, 0, 0, 5, 2, terminated=True)
    assert agent.policy.q.tolist() == [[3, 4, 3], [4, 10, 8.5], [7, 8, 20]]


def test_sarsa_keeps_off_the_cliffs_edge_and_q_learning_walks_it():
    def path(agent):
        words = f"agent={agent} env=gridworld ~preset train.steps=30000 env.num_envs=4 agent.lr=0.2 "
        words += "env.options.living_cost=0.01 "
        words += "schedule.epsilon.shape=constant schedule.epsilon.start=0.3 agent.gamma=0.99"
        loop = play(start(compose([*words.split(), "env.options.map=['.....','.....','sxxxf']"])))
        return loop.envs.evaluator.evaluation(greedy(loop.agent.policy))[1]["policy_map"]

    assert path("q_learning")[1].startswith("→→→→")
    safe = path("sarsa")
    assert safe[1][0] == "↑" and safe[0].startswith("→→→")


def test_value_iteration_plans_from_a_gymnasium_table():
    wage = build("value_iteration", "env.id=tests.toys:Wage-v0 env.options.ends=true")
    assert wage.policy.q[:8, 0] == pytest.approx([sum(0.9**k for k in range(8 - time)) for time in range(8)])
    lake = start(compose(["agent=value_iteration", "env=gym", "env.id=FrozenLake-v1"])).agent
    assert lake.policy.q[0].max() == pytest.approx(0.5420, abs=1e-4)


def test_ties_break_at_random_and_epsilon_picks_evenly():
    scores, draws = np.tile([2.0, 1.0, 2.0], (6000, 1)), Noise(range(6000))
    assert shares(epsilon_greedy(scores, draws, 0.0)) == pytest.approx([0.5, 0, 0.5], abs=0.02)
    assert shares(epsilon_greedy(scores, draws, 0.3)) == pytest.approx([0.45, 0.1, 0.45], abs=0.02)


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_softmax_draws_by_the_formula_and_combines_with_epsilon(epsilon):
    agent = table_agent(
        f"env.num_envs=60 explore.weight=2 explore.with_epsilon=true schedule.epsilon.start={epsilon}",
        explore="softmax",
    )
    agent.policy.q[0] = 2 * np.log([1, 2, 7])
    actions = np.concatenate([agent.act(STATES[[0] * 60]) for _ in range(150)])
    assert shares(actions) == pytest.approx((1 - epsilon) * np.array([0.1, 0.2, 0.7]) + epsilon / 3, abs=0.02)


@pytest.mark.parametrize(
    ("of", "count"), [("state", 9), ("state_action", 4), ("next_state", 25), ("next_state_action", 16)]
)
def test_the_reward_bonuses(of, count):
    rule = table_agent(f"explore.of={of} explore.weight=2", explore="count").exploration
    rule.visits[:2] = [[3, 4, 2], [8, 16, 1]]
    assert see(rule, 0, 1, 5, 1).reward.tolist() == [5 + 2 / (math.sqrt(count) + 1)]
    assert rule.visits.tolist() == [[3, 5, 2], [8, 16, 1], [0, 0, 0]]
    assert (see(rule, 0, 1, 5, 2, terminated=True).reward == 5) == of.startswith("next")


def test_a_bonus_is_in_replay_and_not_in_the_returns():
    loop = play(start(configure("dqn", "env.id=tests.toys:Wage-v0", explore="count")), 64)
    assert set(loop.recent_returns) == {8}
    assert (loop.agent.replay.buffer.sample(20, 1, 0.9).reward > 1).all()


@pytest.mark.parametrize(
    ("name", "unvisited", "bonuses"),
    [
        ("ucb1", 0, [math.sqrt(2 * math.log(11) / count) for count in (1, 3, 8)]),
        ("ucb2", 1, [1, 1 / 2, 1 / 3]),
    ],
)
def test_the_action_bonuses_and_their_schedule(name, unvisited, bonuses):
    rule = table_agent("explore.weight=4 schedule.bonus.shape=linear", explore=name).exploration
    rule.visits[0], rule.clock.steps = [0, 3, 8], 500  # half of the budget
    expected = 10 + 2 * np.array([bonuses, [unvisited] * 3])
    assert rule.scores(np.full((2, 3), 10.0), STATES[:2]) == pytest.approx(expected)


def test_an_e_table_learns_by_sarsa_with_no_reward():
    rule = table_agent("explore.lr=0.2 explore.gamma=0.9", explore="evalue").exploration
    see(rule, 1, 2, 7, 0, terminated=True)
    see(rule, 0, 0, 7, 1)
    see(rule, 1, 2, 7, 0, terminated=True)
    expected = np.ones((3, 3))
    expected[0, 0], expected[1, 2] = 0.8 + 0.2 * 0.9 * 0.8, 0.8**2
    assert rule.counter.values(STATES) == pytest.approx(expected)
    assert rule.counter.counts(STATES) == pytest.approx(np.log(expected) / np.log(0.8))


def test_with_no_discount_an_e_table_counts_visits_however_many():
    words = "agent=q_learning env=chain ~preset explore=evalue explore.gamma=0 "
    words += "env.options.length=3 env.num_envs=20"
    loop = play(start(compose(words.split())), 12 * 2000)
    tables = learned_tables(loop.agent, loop.envs.observations) | {"visits": loop.envs.visits}
    assert tables["visits"].max() > 10_000  # 0.8 to this power is 0 in floating point
    np.testing.assert_allclose(tables["e_counts"], tables["visits"], rtol=0, atol=1e-6)


def counted(overrides, counts=(0, 4, 16)):
    rule = table_agent(f"explore.weight=2 {overrides}", explore="evalue").exploration
    rule.counter.log_e[0], rule.clock.steps = np.log(0.8) * np.array(counts), 100
    return rule


@pytest.mark.parametrize(
    ("overrides", "added"),
    [
        ("explore.bonus=sqrt", [2e4, 1, 0.5]),
        ("explore.bonus=inverse", [2e8, 0.5, 0.125]),
        ("explore.bonus=ucb", [2 * math.sqrt(2 * math.log(100) / n) for n in (1e-8, 4, 16)]),
        ("explore.use=lll", -2 * np.log([1e-8, 4, 16])),
        ("explore.use=reward", [0, 0, 0]),
    ],
)
def test_e_values_on_actions(overrides, added):
    q = np.array([[1.0, 2.0, 3.0]])
    assert counted(overrides).scores(q, STATES[:1]) == pytest.approx(q + added)


def test_e_values_on_rewards_stay_moderate_at_a_first_visit():
    rewards = [
        see(counted("explore.use=reward explore.bonus=inverse"), 0, a, 1, 1).reward[0] for a in range(3)
    ]
    assert rewards == pytest.approx([1 + 2 / 0.1, 1.5, 1.125])


@pytest.mark.parametrize(("on", "expected"), [("softmax", [0.1, 0.2, 0.7]), ("epsilon", [0.1, 0.1, 0.8])])
def test_lll_visits_each_action_as_often_as_its_random_rule_would(on, expected):
    agent = table_agent(f"explore.lll_on={on} schedule.epsilon.start=0.3", explore="lll_counts")
    agent.policy.q[0] = np.log([1, 2, 7])
    actions = []
    for _ in range(200):
        actions.append(agent.act(STATES[:1])[0])
        see(agent.exploration, 0, actions[-1], 0, 1, terminated=True)
    assert shares(actions) == pytest.approx(expected, abs=0.011)  # random draws would stray by 0.03


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_an_e_network_starts_at_a_half_and_steps_down_its_loss(engine):
    own = UNIT_STEP.replace("agent.", "explore.network.").replace("lr=1", "lr=0.999999")
    counter = build(
        "dqn", f"agent.engine={engine} explore.counter=network {own}", explore="evalue"
    ).exploration.counter
    assert (counter.values(STATES) == 0.5).all() and (counter.counts(STATES) == 0).all()
    rng = np.random.default_rng(0)
    shake(counter.net, rng)
    shake(counter.target, rng)
    twin, target = Twin(counter.net), Twin(counter.target)
    actions, next_actions, after = np.array([0, 2, 1]), np.array([1, 1, 0]), STATES[[2, 0, 1]]
    counter.learn(
        STATES[[0, 1, 2, 0]],
        np.append(actions, 0),
        step(
            STATES[[2, 0, 1, 0]], [5] * 4, terminated=[False, True, False, False], valid=[True] * 3 + [False]
        ),
        np.append(next_actions, 0),
    )
    ahead = torch.sigmoid(target(after))[range(3), next_actions].detach() * torch.tensor([0.9, 0, 0.9])
    twin.assert_stepped_down(((torch.sigmoid(twin(STATES))[range(3), actions] - ahead) ** 2).mean())
    assert counter.counts(STATES) == pytest.approx(np.log(2 * counter.values(STATES)) / np.log(1e-6))


@pytest.mark.parametrize(
    "words", ["env=chain network=linear", "env=gridworld env.obs=coordinates", "env=mountaincar_sparse"]
)
def test_pretraining_fits_q_to_zero(words):
    def size(pretrain):
        loop = start(compose([*words.split(), "~preset", f"agent.pretrain={pretrain}"]))
        obs = loop.envs.observations if loop.config.env.exact else loop.obs
        return np.square(loop.agent.policy.action_values(obs)).mean()

    assert size(True) < 2e-6 and size(False) > 1e-3


def test_without_a_target_copy_targets_come_from_the_network_itself():
    def weights(overrides):
        return archive.sha256(play(start(configure("dqn", overrides)), 200).policy_state())

    assert weights("agent.target_update=none") == weights("agent.tau=1") != weights("agent.tau=0.1")


@pytest.mark.parametrize(
    "words",
    [
        "agent=sarsa env=gridworld env.options.slip=0.3 explore=lll",
        "agent=dqn env=flipping_chain explore=ucb1 agent.pretrain=true network=linear",
        "agent=dqn env=mountaincar_sparse explore=evalue agent.target_update=none",
    ],
)
def test_worlds_resume_exactly(words, tmp_path):
    small = "~preset env.num_envs=4 env.max_episode_steps=10 tracking.trajectories=true"
    learning = " agent.warmup_steps=16" * ("dqn" in words)
    assert_resumes_exactly(compose(f"{words} {small}{learning}".split()), tmp_path)
