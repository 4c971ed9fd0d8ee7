import itertools

import numpy as np
import pytest

from rlrun.games.rideshare import DOWN, LEFT, RIGHT, UP, City, best_duration, serve
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.envs.specs import spec_from


def served(roads, cars, rides, given):
    waits = np.zeros(len(rides))
    return serve(roads, np.array(cars), np.array(rides), np.array(given), waits), waits.tolist()


def score(words):
    config = compose(["env=rideshare", "eval.episodes=1000", *words.split()])
    return evaluate(config.new_policy(), config)


def test_two_rides_by_hand():
    assert served(City(max_cost=0).roads, [(0, 0)], [(0, 2, 1, 2), (1, 0, 3, 0)], [0, 0]) == (11, [2, 7])


def test_every_edge_of_a_route_is_paid_for_in_its_own_direction():
    roads = City(size=5).roads
    ticks = np.diff(roads, axis=2)
    assert (ticks.min(), ticks.max()) == (1, 10)
    there = ticks[DOWN, 1, 0:3].sum() + ticks[RIGHT, 3, 1:4].sum()  # from (0, 1) to (3, 4)
    back = ticks[UP, 4, 0:3].sum() + ticks[LEFT, 0, 1:4].sum()
    duration, waits = served(roads, [(0, 1)], [(0, 1, 3, 4)] * 2, [0, 0])
    assert (duration, waits) == (2 * there + back + 4, [0, there + 2 + back])


def test_the_best_dispatch_by_hand():
    cars, rides = np.array([(0, 0), (0, 9)]), np.array([(0, 1, 5, 1), (0, 2, 5, 2)])
    assert best_duration(City(max_cost=0).roads, cars, rides) == 7 + 1 + 5 + 1


def test_instances_keep_to_the_rules():
    envs = spec_from("rideshare", obs="state", options=vars(City(4, 3, variable=True, size=2))).make(
        300, "train"
    )
    obs = envs.reset(range(300))
    assert {tuple(pair) for pair in envs.counts} == set(itertools.product((1, 2, 3), (1, 2, 3, 4)))
    for rows, cars, rides, (c, p) in zip(obs, envs.cars, envs.rides, envs.counts, strict=True):
        assert len(np.unique(cars[:c], axis=0)) == c and len(np.unique(rides[:p, :2], axis=0)) == p
        assert (rides[:p, :2] != rides[:p, 2:]).any(axis=1).all() and rides.max() == 1
        state = [*cars.ravel() / 2, *(np.arange(3) < c), *rides.ravel() / 2, *(np.arange(4) < p)]
        assert rows.tolist() == [[*state, *(np.arange(3) < c) * (i < p)] for i in range(4)]


def test_rewards_are_the_duration_and_the_waits_over_the_size():
    envs = spec_from("rideshare", options=vars(City(2, 1, size=10, max_cost=0))).make(1, "train")
    envs.reset([0])
    envs.cars[0], envs.rides[0] = (0, 0), [(0, 2, 1, 2), (1, 0, 3, 0)]
    step = envs.step(np.zeros((1, 2), int), np.ones(1, np.bool_))
    assert (step.reward.tolist(), step.shares.tolist(), step.terminated[0]) == ([-1.1], [[-0.2, -0.7]], True)
    assert envs.metrics(0) == {"duration": 11, "wait": 4.5, "cars": 1, "passengers": 2}


PAPER = {(7, 2): (3386, 3527), (10, 10): (2211, 2209), (11, 13): (2090, 2090), (9, 4): (2959, 3073)}
PAPER |= {(10, 2): (4645, 4935), (25, 20): (2963, 3174)}


@pytest.mark.parametrize(("passengers", "cars"), PAPER)
def test_random_and_greedy_agree_with_the_paper(passengers, cars):
    size = f"env.options.passengers={passengers} env.options.cars={cars}"
    durations = [score(f"agent={agent} {size}")["metrics"]["duration"] for agent in ("random", "greedy")]
    assert durations == pytest.approx(PAPER[passengers, cars], rel=0.05)


def test_greedy_takes_the_nearest_car_that_is_there_and_the_first_of_a_tie():
    config = compose(["agent=greedy", "env=rideshare", "env.options={variable:true,size:7,cars:5}"])
    envs = config.env.build(200, "train")
    given = config.new_policy().act(envs.reset(range(200)), None, True)
    for chosen, cars, rides, (c, p) in zip(given, envs.cars, envs.rides, envs.counts, strict=True):
        assert chosen[:p].tolist() == [np.abs(cars[:c] - ride[:2]).sum(axis=1).argmin() for ride in rides[:p]]


def test_every_agent_and_seed_meets_the_same_instances():
    variable = "env.options.variable=true "
    first, second = (score(variable + words) for words in ("agent=round_robin", "agent=random seed=5"))
    assert first["metrics"]["best_duration"] == second["metrics"]["best_duration"]
    assert first["metrics"]["best_duration"] < first["metrics"]["duration"] < second["metrics"]["duration"]
    groups = first["breakdown"]
    assert len(groups) == 14
    assert sum(g["duration"] * g["episodes"] for g in groups) / 1000 == pytest.approx(
        first["metrics"]["duration"]
    )


@pytest.mark.parametrize("variable", [False, True])
def test_a_queue_has_the_teams_instances_and_durations(variable):
    city, everyone = City(5, 3, variable=variable), np.ones(40, bool)
    team, queue = (
        spec_from(name, options=vars(city)).make(40, "train") for name in ("rideshare", "rideshare_queue")
    )
    team.reset(range(40)), queue.reset(range(40))
    actions = np.random.default_rng(0).integers(3, size=(40, 5))
    expected = team.step(actions % team.counts[:, :1], everyone).reward
    active, returns, lengths = everyone, np.zeros(40), np.zeros(40)
    for turn in range(5):
        step = queue.step(actions[:, turn], active)
        returns, lengths, active = returns + step.reward, lengths + active, active & ~step.ended
    assert returns == pytest.approx(expected)
    assert lengths.tolist() == team.counts[:, 1].tolist() and not active.any()
    assert [queue.metrics(i) for i in range(40)] == [team.metrics(i) for i in range(40)]


def test_a_queues_dispatcher_sees_distances_and_no_costs():
    seen = []
    for map_seed in 0, 1:
        envs = spec_from("rideshare_queue", options=vars(City(2, 2, size=10, map_seed=map_seed))).make(
            1, "train"
        )
        envs.reset([0])
        envs.cars[0], envs.rides[0] = [(0, 0), (9, 9)], [(0, 2, 3, 2), (4, 4, 4, 8)]
        seen.append(envs.step(np.array([0]), np.ones(1, bool)).obs[0])
    # The first car has driven 5 cells and is 3 from the next pick-up. The other is 10 from there.
    assert seen[0] == pytest.approx([0.4, 0.5, 0.5, 0.8, 0.3, 1.0, 1.0])
    assert seen[0].tolist() == seen[1].tolist()
