"""With nothing typed, the units of observations, actions and rewards do not change what is learned."""

import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rlrun.agents.deep_settings import DeepSettings
from rlrun.agents.return_range import MARGIN, ReturnRange
from rlrun.export.model import export
from rlrun.networks.normaliser import InvariantNormaliser, RewardScale
from rlrun.training.building.compose import compose_job
from rlrun.training.evaluation import SELECTION, evaluate
from tests.agents import meters
from tests.agents.rig import (
    AGENTS,
    LIBRARY,
    agent_class,
    assert_resumes_exactly,
    listen,
    play,
    set_weights,
    start,
    step,
)

# Each applies where the run uses it. None says how anything is scaled.
SHORT = """
    device=cpu threads=1 train.steps=240 env.num_envs=4 network.hidden=[8] agent.lr=0.01 agent.epochs=2
    agent.update_every=16 agent.warmup_steps=16 agent.batch_size=8 agent.replay.capacity=200
"""
LEARNERS = [agent for agent in AGENTS if issubclass(agent_class(agent).Settings, DeepSettings)]
slow = pytest.mark.slow
CASES = [
    *(pytest.param(agent, "", marks=() if agent in ("dqn", "sac") else slow) for agent in LEARNERS),
    ("ppo", "numbers"),
    *(
        pytest.param(*case, marks=slow)
        for case in [
            ("dqn", "dict agent.loss=huber agent.replay.prioritised=true"),
            ("dqn", "network=gru"),
            ("dqn", "team"),
            ("dqn", "agent.distributional=true"),
            ("a2c", "window"),
            ("qmix", "map"),
            ("ppo", "numbers dict network=lstm"),
            ("ppo", "numbers team"),
            ("reinforce", "numbers"),
            ("sac", "agent.engine=torch env.frame_stack=2"),
        ]
    ),
]


def composed(*words):
    return compose_job([*SHORT.split(), *words], LIBRARY, {})


def on_meter(agent, case="", **units):
    words, kind = case.split(), agent_class(agent)
    is_team = "team" in words or kind.needs == "players" or kind.central_critic
    env = (
        "env=pettingzoo env.id=tests.agents.meters:Meters"
        if is_team
        else "env=gym env.factory=tests.agents.meters:Meter"
    )
    options = {"form": next((word for word in words if word in meters.SHAPES), "vector")} | units
    options["choices"] = "discrete" in kind.actions and "numbers" not in words
    typed = [f"env.options.{name}={value}".replace(" ", "") for name, value in options.items()]
    return composed(f"agent={agent}", *env.split(), *typed, *(word for word in words if "=" in word))


def played(config):
    loop = start(config)
    meters.PLAYED.clear()
    assert play(loop).clock.updates > 5
    return np.array(meters.PLAYED)


@pytest.mark.parametrize(("agent", "case"), CASES)
@settings(max_examples=1, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(random=st.randoms(use_true_random=True))
def test_a_short_run_takes_the_same_actions_in_other_units(agent, case, random):
    plain = played(on_meter(agent, case))
    small, large = 2.0 ** random.randint(-40, -25), 2.0 ** random.randint(10, 30)
    reach, pay = (random.choice([small, large]) for _ in range(2))
    units = {"scales": [small, large], "reach": reach, "pay": pay}
    np.testing.assert_array_equal(played(on_meter(agent, case, **units)), plain)
    # The larger shift would leave nothing of a float32.
    for shift in random.uniform(2, 9), 1e9:
        shifted = played(on_meter(agent, case, **units, shift=shift, middle=random.uniform(-50, 50)))
        assert np.isclose(shifted, plain, rtol=0, atol=0.01).mean() > 0.97


def test_those_actions_do_depend_on_the_units_without_the_defaults():
    plain, other = (played(on_meter("ppo", "auto_defaults=false", pay=pay)) for pay in (1, 2.0**-30))
    assert (plain != other).mean() > 0.05


@slow
@pytest.mark.parametrize(("agent", "case"), [("rainbow", ""), ("ppo", "team numbers"), ("reinforce", "")])
def test_a_run_resumes_exactly(agent, case, tmp_path):
    assert_resumes_exactly(on_meter(agent, case, scales=[1e-8, 500], shift=1e9), tmp_path)


@slow
@pytest.mark.parametrize(("agent", "case"), [("ppo", "team numbers"), ("sac", "dict"), ("rainbow", "")])
def test_an_exported_model_scales_as_its_policy_does(agent, case):
    pytest.importorskip("onnxruntime")
    loop = play(start(on_meter(agent, case, scales=[1e-8, 500], shift=1e9, reach=0.001, pay=1e5)))
    (policy := loop.spare_policy()).load_state_dict(loop.policy_state())
    model = export(policy, loop.config)
    assert model.agreement > 0.999 and model.inputs["obs"].dtype == np.float64
    assert all(len(np.unique(actions)) > 1 for actions in model.outputs.values())


def test_flags_stay_flags_a_constant_is_0_and_nothing_that_was_seen_is_cut_off():
    rows = np.zeros((10_000, 4))
    rows[:, 0], rows[:, 1] = np.resize([1e-8, 2e-8, 3e-8], 10_000), 7
    rows[-1, 2], rows[-3:, 3] = 1, [500, 1000, 2000]
    normaliser = InvariantNormaliser(4)
    normaliser.update(rows)
    scaled = normaliser.standardise(rows)
    assert scaled[:3, 0] == pytest.approx([-(1.5**0.5), 0, 1.5**0.5], abs=1e-3)
    assert not scaled[:, 1].any() and scaled[:, 2].tolist() == rows[:, 2].tolist()
    assert scaled[-3:, 3] == pytest.approx([2.5, 5, 10], abs=0.01)


def test_an_observation_that_never_changes_is_not_all_zeros():
    normaliser = InvariantNormaliser(2)
    normaliser.update(rows := np.full((5, 2), 300.0))
    assert (normaliser.standardise(rows) == 1).all()


@pytest.mark.parametrize(
    ("returns", "spread", "unit"),
    [([0, 0], 1, 1), ([8, 12], 1, 2), ([8, 12], 4, 0.5), ([-50, -50], 1, 5), ([1] * 9999 + [-2000], 1, 200)],
)
def test_the_unit_of_rewards(returns, spread, unit):
    normaliser = InvariantNormaliser(1)
    normaliser.update(np.array(returns, float))
    assert RewardScale(returns=normaliser, spread=spread).unit() == pytest.approx(unit)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_a_rare_loss_keeps_its_size_beside_the_gains_before_it(engine):
    words = f"agent=ppo env=gym env.factory=tests.agents.meters:Insure agent.engine={engine}"
    agent = start(composed(*words.split(), "agent.update_every=800", "agent.batch_size=800")).agent
    rollout, obs = listen(agent), np.ones((4, 1), np.float32)
    for t in range(200):
        agent.observe(obs, agent.act(obs), step(obs, [1, 1, 1, -2000 if t == 199 else 1], terminated=True))
    assert np.unique(rollout().returns.round(4)) == pytest.approx([-10, 0.005])


def outcome(step):
    return step.reward, step.truncated, step.ended, step.valid


def test_the_range_of_returns_holds_every_suffix_and_goes_on_through_a_time_limit():
    found = ReturnRange(ends := np.zeros(2), envs=1, gamma=0.5)
    for reward, ended in (-8, False), (2, False), (2, True):
        found.update(*outcome(step([[0]], [reward], terminated=ended)))
    assert ends == pytest.approx([-8 * MARGIN, 3 * MARGIN])
    found.update(*outcome(step([[0]], [4], truncated=True)))
    assert ends[1] == pytest.approx(4 / (1 - 0.5) * MARGIN)


@slow
@pytest.mark.parametrize("engine", ["compiled", "torch"])
@pytest.mark.parametrize("ends", ["", "agent.v_min=0 agent.v_max=150"])
def test_a_distribution_learns_returns_in_the_environments_units(engine, ends):
    words = f"agent=dqn env=gym env.factory=tests.agents.meters:Prizes agent.engine={engine} {ends}"
    words += " agent.distributional=true agent.update_every=2 agent.atoms=11 agent.lr=0.05 train.steps=600"
    policy = play(start(composed(*words.split(), "schedule.epsilon.end=1"))).agent.policy
    assert policy.reward_unit * np.array(policy.support_ends()) == pytest.approx([0, 150 if ends else 125])
    values = policy.reward_unit * policy.action_values(np.ones((1, 1), np.float32))[0]
    assert values == pytest.approx([20, 50, 100, 30], abs=3)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_an_actor_comes_back_from_a_bound_only_with_the_penalty(engine):
    def output_after(*words):
        loop = start(on_meter("td3", " ".join([f"agent.engine={engine} agent.update_every=2", *words])))
        state = loop.agent.policy.actor.state_dict()
        set_weights(loop.agent.policy.actor, dict.fromkeys(state, 0) | {"out.bias": 12})
        return float(play(loop).agent.policy.actor.state_dict()["out.bias"][0])

    assert output_after() < 11.8 < output_after("agent.bound_penalty=0")


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_the_discount_follows_its_curve(engine):
    words = f"agent.engine={engine} agent.gamma=0.8 schedule.discount.start=0.5 schedule.discount.length=2400"
    agent = play(start(on_meter("dqn", f"{words} agent.n_step=1"))).agent
    learner = getattr(agent, "learn_from_rows", None)
    batch = learner.__self__.sample(np.empty((8, 2), np.int64)) if learner else agent.replay.sample()
    assert batch.discount.max() == pytest.approx(0.8 * 0.55)


@pytest.mark.parametrize(
    ("words", "episodes"),
    [
        ("train.steps=3000", 300),
        ("train.steps=100", 20),
        ("train.steps=3000 eval.selection_steps=50", 50),
        ("train.steps=3000 eval.selection_episodes=7", 7),
        ("train.steps=3000 eval.episodes=5", 5),
        ("train.steps=3000 eval.every=40", 40),
        ("train.steps=3000 auto_defaults=false", 20),
    ],
)
def test_short_episodes_choose_the_best_checkpoint_in_numbers(words, episodes):
    config = composed("agent=ppo", "env=gym", "env.factory=tests.agents.meters:Insure", *words.split())
    assert len(evaluate(config.new_policy(), config, SELECTION)["returns"]) == episodes


@slow
@pytest.mark.parametrize("agent", ["dqn", "ppo"])
def test_a_rare_large_loss_is_not_risked(agent):
    words = f"agent={agent} env=gym env.factory=tests.agents.meters:Insure train.steps=100000 threads=1"
    loop = play(start(compose_job(words.split(), LIBRARY, {})))
    assert evaluate(loop.agent.policy, loop.config)["metrics"]["risked"] == 0


def test_a_pretrained_module_gets_raw_inputs_and_keeps_its_frozen_part():
    words = "network._target_=tests.networks.own.Pretrained"
    agent = play(start(on_meter("dqn", words, shift=900))).agent
    net = agent.policy.net
    assert agent.policy.obs_normaliser is None and agent.policy.reward_normaliser is not None
    modes = []
    for part in net.own[0], net.own[1]:
        part.register_forward_hook(lambda part, *_: modes.append(part.training))
    assert net(torch.zeros(2, 4)).requires_grad and modes == [False, True]
    for each in net, agent.target_policy.net:
        assert each.own[0].running_mean.tolist() == [1050] * 4
    assert on_meter("dqn", f"{words} agent.normalise_obs=true").setup.settings.normalise_obs
    assert on_meter("dqn", "network._target_=tests.networks.own.Plain").setup.settings.normalise_obs


def test_rewards_that_are_left_raw_keep_the_usual_guards():
    settings = on_meter("ppo", "agent.normalise_reward=false").setup.settings
    assert settings.normalise_advantage and settings.max_grad_norm == 0.5


def test_a_run_that_ends_by_episodes_has_its_whole_discount_at_once():
    assert [
        on_meter("ppo", words).setup.schedule.discount.start
        for words in ("numbers", "numbers train.episodes=9")
    ] == [
        0.95,
        1,
    ]


def test_a_run_says_when_it_takes_a_bound_for_none():
    notes = [" ".join(on_meter("ppo", "numbers", reach=reach).env.notes()) for reach in (10**9, 2 * 10**9)]
    assert ["env.infinite_from" in each for each in notes] == [True, False]
