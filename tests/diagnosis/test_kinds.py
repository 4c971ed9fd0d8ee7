"""Each kind of finding, on figures that are written out: a sound run, with one thing changed."""

import dataclasses
import functools

import numpy as np
import pytest

from rlrun.config.layers import flattened
from rlrun.diagnosis.behaviour import Behaviour
from rlrun.diagnosis.figures import Examination, Figures, Floor
from rlrun.diagnosis.kinds import ALL, findings_in
from rlrun.diagnosis.of_a_sweep import Range, SweepFigures, Tried, sweep_findings
from rlrun.diagnosis.recall import FIRST, Recall
from rlrun.training.building.compose import compose

WORDS = ["agent=dqn", "env=gym", "env.id=tests.toys:Match-v0", "train.steps=100000"]
NOISE = np.random.default_rng(0).normal(size=200)
NOISE = (NOISE - NOISE.mean()) / NOISE.std()
PLAY = Behaviour([], 2000, 20.0, 1.0, -1.0, 9.0, 1.0, 1.0, 1.0, True, False, 2.0, 1.0, None, 0.0)


@functools.cache
def sound_config():
    return flattened(compose(WORDS).values)


def points(values):
    return [(500 * (i + 1), float(value)) for i, value in enumerate(values)]


def figures(score=40, last=None, floor=20, spread=8, config=(), curves=(), random=(), own=(), **found):
    """Random play scores 20 ± 8. Training rises to the score in its first half, and stays there."""
    training = np.minimum(np.linspace(floor, 2 * score - floor, 200), max(score, floor)).clip(
        min(score, floor)
    )
    returns, others = score + spread * NOISE[:100], floor + spread * NOISE[100:]
    own = dataclasses.replace(PLAY, returns=returns.tolist(), **dict(own))
    random = dataclasses.replace(PLAY, returns=others.tolist(), **dict(random))
    result = {"return_mean": score, "return_std": spread, "episodes": 100, "returns": returns.tolist()}
    result |= {"metrics": {}, "length_mean": own.length, "capped": 0}
    every = {"train/return": training + spread / 4 * NOISE, "train/length": 20 + NOISE, "train/q": [15] * 200}
    every |= {"eval/return_mean": training[19::20]} | dict(curves)
    return Figures(
        sound_config() | dict(config),
        100_000,
        Examination(
            floor=Floor(floor, spread, 100, 0, random), behaviour=own, **{"weights_moved": 1} | found
        ),
        {key: points(values) for key, values in every.items()},
        {"eval": result, "eval_last": result | {"return_mean": last or score}, "best_step": 50_000},
    )


NO_REWARDS = {"lowest_reward": 0, "highest_reward": 0}
COSTS = {"lowest_reward": -1, "highest_reward": -0.01, "step_reward": -0.1, "end_reward": -1}
COSTLY = {"score": -1, "floor": -2, "spread": 0.1, "random": COSTS, "curves": {"train/q": []}}
FROZEN = {"obs_changes": False}
RISING = {"train/return": np.linspace(20, 40, 200) + NOISE, "eval/return_mean": np.linspace(22, 40, 10)}
# The kind, its advice, the figures that show it, and those that only look as if they did.
CASES = [
    (
        "no_reward",
        "train.steps=1000000",
        {"score": 0, "floor": 0, "spread": 0, "random": NO_REWARDS, "own": NO_REWARDS},
        {"score": 1, "floor": 0, "spread": 0, "random": NO_REWARDS},
    ),
    (
        "reward_ignores_action",
        "train.steps=1000000",
        {"score": 10, "floor": 10, "spread": 0},
        {"score": 10.5, "floor": 10, "spread": 0},
    ),
    (
        "warm_up",
        "agent.warmup_steps=2048",
        {"score": 20, "config": {"agent.warmup_steps": 100_000}},
        {"config": {"agent.warmup_steps": 50_000}},
    ),
    (
        "rate_too_large",
        "agent.lr=0.001",
        {"score": 21, "config": {"agent.lr": 0.3}, "weights_moved": 15},
        {"config": {"agent.lr": 0.3, "agent.optimiser": "sgd"}},
    ),
    (
        "rate_too_small",
        "agent.lr=0.001",
        {"score": 20, "config": {"agent.lr": 1e-9}, "weights_moved": 1e-5},
        {"config": {"agent.lr": 1e-5}, "weights_moved": 0.3},
    ),
    (
        "impossible_values",
        "agent.target_update=soft",
        {"config": {"agent.target_update": "none"}, "curves": {"train/q": [1e4] * 200}},
        {"curves": {"train/q": [1e4] * 200}, "reward_unit": 0.01},
    ),
    (
        "ends_episodes",
        "agent.gamma=0.7",
        COSTLY | {"own": COSTS | {"length": 2}},
        COSTLY | {"own": COSTS | {"length": 10, "end_reward": -0.1}},  # it hurries to a goal
    ),
    (
        "unscaled",
        "agent.normalise_obs=true agent.normaliser=invariant",
        {"config": {"agent.normalise_obs": False}, "own": {"obs_size": 5000}},
        {"own": {"obs_size": 5000}},
    ),
    (
        "greedy_is_worse",
        "eval.deterministic=false",
        {"score": 25, "curves": {"train/return": 60 + NOISE}},
        {"score": 25, "curves": {"train/return": 60 + NOISE}, "trains_as_scored": False},
    ),
    (
        "constant_observation",
        "network=lstm",
        {"random": FROZEN, "own": FROZEN, "takes_memory": True, "obs_numbers": 4},
        {"random": FROZEN, "own": FROZEN | {"mask_changes": True}, "obs_numbers": 4},
    ),
    (
        "short_horizon",
        "agent.gamma=0.995",
        {"config": {"agent.gamma": 0.9}, "random": {"delay": 200}},
        {"config": {"agent.gamma": 0.9}, "random": {"delay": 20}},
    ),
    (
        "needs_memory",
        "env.frame_stack=4",
        {"recall": Recall(False, 1, 0.9, 0.01)},
        {"score": 90, "recall": Recall(False, 1, 0.55, 0.01)},
    ),
    ("needs_memory", "network=lstm", {"recall": Recall(True, FIRST, 0.5, 0), "takes_memory": True}, {}),
    ("collapse", "agent.lr=0.0003", {"last": 22}, {"last": 35}),
    (
        "collapse",
        "agent.lr=0.001",
        {"last": 22, "config": {"agent.lr": 1e-5}},
        {"config": {"agent.lr": 1e-5}},
    ),
    (
        "stuck_at_bound",
        "train.steps=400000",
        {"own": {"at_bound": 1, "only_action": [30.0]}},
        {"score": 90, "own": {"at_bound": 1}},
    ),
    (
        "same_action",
        "train.steps=400000",
        {"own": {"only_action": [0.0]}},
        {"score": 180, "own": {"only_action": [0.0]}, "spread": 40, "curves": {"train/length": [20] * 200}},
    ),
    ("no_better_than_random", "train.steps=1000000", {"score": 19}, {"score": 19, "trades_return": True}),
    (
        "still_improving",
        "train.steps=400000",
        {"curves": {"eval/return_mean": np.linspace(22, 40, 10)}},
        {"curves": {"eval/return_mean": [22, 30, 38, 41, 37, 36, 38, 39, 40, 40.5]}},
    ),
    (
        "still_improving",
        "train.steps=400000",
        {"curves": RISING},
        # Exploration fades, and the policy has long been at its best.
        {"curves": RISING | {"eval/return_mean": [30, *[40] * 9]}},
    ),
]


DATA = {"episodes": 100, "terminated": 0, "return_mean": 38, "return_std": 8, "beyond_bounds": {}}
DATA |= {"ranges": {"price": [60, 180], "reward": [-1, 9]}}
ESTIMATE = {"action_error": 0.1, "stray": 0.05, "estimated_value": 40, "logged_value": 38, "metrics": {}}
# The kind, its advice, and what differs in the data and in the estimate. None stands for a simulator.
OF_DATA = [
    ("data_out_of_bounds", "", {"beyond_bounds": {"price": [0, 24]}}, None),
    ("data_without_reward", "agent=bc", {"ranges": {"reward": [0, 0]}}, {}),
    ("strays", "agent.beta=0.25", {}, {"stray": 0.6}),
    ("worse_than_the_data", "agent.beta=0.25", {"return_mean": 50}, None),
    ("worse_than_the_data", "agent.beta=0.25", {}, {"estimated_value": 30}),
]


@pytest.mark.parametrize(("kind", "advice", "data", "estimate"), OF_DATA)
def test_a_finding_about_data(kind, advice, data, estimate):
    def found(data, estimate):
        run = figures(config={"agent.beta": 1.0}, curves={"train/return": []}, is_offline=True)
        if estimate is not None:
            result = {"eval": ESTIMATE | estimate, "best_step": run.steps}
            run = dataclasses.replace(run, result=result, found=Examination(is_offline=True), curves={})
        return findings_in(dataclasses.replace(run, data=DATA | data))

    assert [(each["kind"], each["overrides"]) for each in found(data, estimate)] == [(kind, advice.split())]
    assert found({}, estimate and {}) == []


def test_a_sound_run_has_no_finding():
    assert findings_in(figures()) == []
    assert {case[0] for case in [*CASES, *OF_DATA]} == {kind.__name__ for kind in ALL}


@pytest.mark.parametrize(("kind", "advice", "faulty", "sound"), CASES, ids=[case[0] for case in CASES])
def test_a_kind_comes_first_with_advice_that_can_be_typed(kind, advice, faulty, sound):
    first = findings_in(figures(**faulty))[0]
    assert (first["kind"], first["overrides"]) == (kind, advice.split())
    assert first["advice"].endswith(f": {advice}") and any(map(str.isdigit, first["message"]))
    compose([*WORDS, *first["overrides"]])
    assert findings_in(figures(**sound)) == []
    assert findings_in(figures(**faulty, learns=False)) == []


def test_a_goal_that_costs_a_little_or_pays_the_most_is_no_way_out():
    maze = COSTLY | {"random": COSTS | {"length": 85}, "own": COSTS | {"length": 5, "end_reward": -0.2}}
    quiz = COSTLY | {"own": COSTS | {"length": 1, "end_reward": -0.01}}
    assert findings_in(figures(**maze)) == findings_in(figures(**quiz)) == []


def test_advice_names_the_key_that_is_at_fault():
    steep = figures(score=21, config={"schedule.lr.start": 1000})
    assert findings_in(steep)[0]["overrides"] == ["agent.lr=0.001", "schedule.lr.start=1"]
    timid = figures(config={"agent.lr": 1e-4}, own={"only_action": [0.0]})
    assert findings_in(timid)[0]["overrides"] == ["agent.lr=0.001", "train.steps=400000"]
    limited = figures(score=19, config={"train.episodes": 20})
    assert findings_in(limited)[0]["overrides"] == ["train.steps=1000000", "train.episodes=null"]


def test_a_run_that_was_cut_short_is_not_blamed_for_its_budget():
    assert findings_in(dataclasses.replace(figures(), steps=500, result={})) == []


@pytest.mark.parametrize(
    "settings",
    [{"optimiser": "mine"}, {"optimiser": 1, "lr": [1e-9]}, {"normalise_obs": False, "gamma": "x"}],
)
def test_an_agent_from_scratch_may_mean_anything_by_a_name(settings):
    run = figures(score=19, own={"obs_size": 5000, "only_action": [0.0]})
    config = {key: value for key, value in run.config.items() if not key.startswith("agent.")}
    config |= flattened({"agent": {"_target_": "mine.Agent", **settings}})
    found = findings_in(dataclasses.replace(run, config=config))
    assert [each["kind"] for each in found] == ["same_action", "no_better_than_random"]


def test_a_symptom_takes_the_advice_of_its_cause():
    found = findings_in(figures(score=9, config={"agent.lr": 0.3}, own={"only_action": [1.0]}))
    assert [each["kind"] for each in found] == ["rate_too_large", "same_action", "no_better_than_random"]
    assert {tuple(each["overrides"]) for each in found} == {("agent.lr=0.001",)}
    assert "is worse than random play's 20" in found[2]["message"]


def test_a_poor_policy_that_is_getting_better_needs_only_more_steps():
    found = findings_in(figures(score=19, curves={"train/return": RISING["train/return"]}))
    assert [each["kind"] for each in found] == ["still_improving", "greedy_is_worse", "no_better_than_random"]


def test_three_lucky_episodes_of_random_play_condemn_no_run():
    run = figures(score=40, floor=36, curves={"train/return": np.linspace(10, 70, 200).clip(max=40) + NOISE})
    lucky = dataclasses.replace(run.found.floor, episodes=3, seed=1)
    run = dataclasses.replace(run, found=dataclasses.replace(run.found, floor=lucky))
    assert run.is_at_the_floor and findings_in(run) == []


def test_a_floor_that_has_missed_a_rare_loss_condemns_no_run():
    training = np.full(200, 19.0)
    assert findings_in(figures(score=19, curves={"train/return": training}))
    training[3] = -2000
    assert findings_in(figures(score=19, curves={"train/return": training})) == []


def test_equal_returns_on_the_same_episodes_show_that_the_action_is_ignored():
    run = figures(score=20)
    twin = dataclasses.replace(run.found, behaviour=run.found.floor.behaviour)
    assert findings_in(dataclasses.replace(run, found=twin))[0]["kind"] == "reward_ignores_action"


AT_THE_FLOOR = [
    {
        "kind": "no_better_than_random",
        "message": "It is low.",
        "advice": "Go on: train.steps=9",
        "overrides": ["train.steps=9"],
    }
]


def swept(scores, span, findings=()):
    """`scores` are by the value of one key, best first."""
    tried = [Tried({"agent.x": value}, score, [findings]) for value, score in scores.items()]
    found = sweep_findings(SweepFigures(tried, {"agent.x": span}, "final/return_mean", 1000, 2.0))
    return {each["kind"]: each["overrides"] for each in found}


def test_a_sweeps_findings():
    rates = Range(0.001, 0.1, is_log=True, is_listed=True, least=0)
    assert swept({0.01: 9, 0.1: 8, 0.001: 7}, rates) == {}
    assert swept({0.1: 9, 0.01: 9, 0.001: 7}, rates) == {}  # the middle is as good
    assert swept({0.1: 9, 0.01: 8, 0.001: 7}, rates) == {"winner_at_edge": ["agent.x=0.1,0.3,0.9"]}
    assert swept({0.1: 9, 0.01: 9, 0.001: 9}, rates) == {"all_tie": ["train.steps=250"]}
    assert swept({0.1: 2.1, 0.01: 2, 0.001: 1}, rates, AT_THE_FLOOR) == {
        "none_beats_random": ["train.steps=9"]
    }


def test_advice_at_an_edge_stays_within_what_the_key_allows():
    discounts = Range(0.9, 0.99, is_log=False, is_listed=False, least=0, most=1)
    assert swept({0.988: 9, 0.95: 8, 0.91: 7}, discounts) == {
        "winner_at_edge": ["agent.x=interval(0.99,0.999)"]
    }
    assert swept({1: 9, 3: 8, 5: 7}, Range(1, 5, is_log=True, is_listed=True, least=1)) == {}
