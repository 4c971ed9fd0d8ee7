import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import rlrun
from rlrun.envs.builtin.tennis import TennisSpec
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate

ONE, STILL = np.ones(1, np.bool_), np.zeros((1, 2, 2))


def court(ball, hitter=-1, rackets=(-5, -5)):
    envs = TennisSpec(num_envs=1).filled_in().make(1, "train")
    envs.reset([0])
    envs.courts["ball"], envs.courts["hitter"], envs.courts["rackets"][0, :, 0] = ball, hitter, rackets
    return envs


@pytest.mark.parametrize(
    ("ball", "hitter", "shares", "over"),
    [
        ((-0.3, 5, 6, 0), 0, [0.1, 0], False),
        ((0.3, 5, -6, 0), 1, [0, 0.1], False),
        ((-0.3, 1.5, 6, 0), 0, [-0.01, 0], True),
        ((11.9, 5, 6, 0), 0, [-0.01, 0], True),
        ((9, 0.2, 0, -5), 0, [0, -0.01], True),
        ((-5, 0.7, 0, -5), 0, [-0.01, 0], True),
    ],
    ids=["over the net", "and back", "into the net", "out", "dropped", "touched twice"],
)
def test_rewards_and_faults(ball, hitter, shares, over):
    step = court(ball, hitter).step(STILL, ONE)
    assert step.shares[0].tolist() == shares
    assert step.reward[0] == max(shares)
    assert step.terminated[0] == over


@pytest.mark.parametrize("player", [0, 1])
def test_a_bounce_by_hand(player):
    envs = court(((2 * player - 1) * 4.3, 0.55, 0, -5))
    actions = STILL.copy()
    actions[0, player, 0] = 1
    own = envs.step(actions, ONE).obs[0, player] * 4
    # It is hit on the first tick, 0.5 off the middle of a racket that has moved 0.2.
    vx, falls = 6 + 0.1 * 10 + 0.5 * 0.5, 9.81 * 0.02 * np.arange(1, 5)
    assert own == pytest.approx(
        [-4, 0.5, 10, 0, -4.3 + 0.08 * vx, 0.5 + 0.02 * (9.4 - falls).sum(), vx, 9.4 - falls[3]], abs=1e-5
    )


def test_a_racket_jumps_only_from_rest_and_stops_at_its_limits():
    envs = court((5, 50, 0, 0), rackets=(-1.3, -10.7))
    actions = np.array([[[1, 1], [-1, 0.5]]])
    for steps in 1, 2:
        left, right = envs.step(actions, ONE).obs[0, :, :4] * 4
        assert left[[0, 2, 3]] == pytest.approx([-1, 0, 5 - 0.981 * steps], abs=1e-5)
        assert right == pytest.approx([-11, 0.5, 0, 0])


def test_the_frames_are_oldest_first_and_none_leaks_across_a_reset():
    envs = TennisSpec(num_envs=1).filled_in().build(1, "train")
    first = envs.reset([3]).reshape(2, 3, 8)
    assert (first == first[:, :1]).all()
    step = envs.step(STILL, ONE)
    assert step.obs[0, 0, 5::8].tolist() == pytest.approx([2.5, 2.5, (10 - 9.81 * 0.0004 * 15) / 4])
    while not step.ended[0]:
        step = envs.step(STILL, ONE)
    assert envs.restart(step)[0, 0, 5::8].tolist() == [2.5] * 3


@pytest.mark.parametrize(
    ("agent", "episodes", "least", "most"), [("random", 1000, 0.01, 0.03), ("scripted", 50, 2.55, 2.7)]
)
def test_fixed_players_score_as_the_task_was_designed(agent, episodes, least, most):
    config = compose([f"agent={agent}", "env=tennis", f"eval.episodes={episodes}"])
    score = evaluate(config.new_policy(), config)
    assert least <= score["return_mean"] <= most
    assert score["return_mean"] >= max(score["metrics"]["players/left"], score["metrics"]["players/right"])


@pytest.mark.filterwarnings("error")
def test_it_passes_pettingzoos_checks():
    parallel_api_test(rlrun.ParallelTennis(), 200)
    parallel_seed_test(rlrun.ParallelTennis)
    env = rlrun.ParallelTennis(render_mode="rgb_array")
    assert env.reset(seed=0)[0]["left"].shape == (24,)
    assert env.render().shape == (320, 676, 3)
