"""What one seat is told of a turn-based game."""

import numpy as np
import pytest

from rlrun.config.layers import changed, flattened
from rlrun.errors import UserError
from rlrun.training.building.check import check
from rlrun.training.evaluation import capped_envs, evaluate
from tests.agents.rig import SMALL, composed, parsed, play, start

GAMES = "tests.turn_games:"


def seated(agent, game, overrides=""):
    """`game` is a class of turn_games.py, or one of our boards."""
    values = composed(agent, env="pettingzoo" if game[0].isupper() else game)
    wishes = parsed(SMALL) | {"env.id": GAMES + game}
    changes = {key: value for key, value in wishes.items() if key in flattened(values)}
    return check(changed(values, changes | parsed(overrides)))


def steps_of(seat, overrides=""):
    """For each of a seat's steps: the moves made when it acted, its reward, and the moves that it counts."""
    config = seated("random", "Script", overrides)
    envs, policy = capped_envs(config, 1, "eval"), config.new_policy()
    obs, steps, ended = envs.reset([seat]), [], False
    while not ended:
        step = envs.step(policy.setup.allowed(np.zeros((1, 3)), obs).argmax(1), np.array([True]))
        steps.append((obs["obs"].item(), step.reward.item(), step.moves.item()))
        obs, ended = step.obs, step.ended[0]
    return steps, step, envs.metrics(0)


def test_a_step_runs_to_the_seats_next_turn_with_every_reward_between():
    # The moves 1 to 7 are a's, a's, b's, c's, b's, c's and a's.
    assert steps_of(0)[0] == [(0, 1, 1), (1, 2 + 3 + 4 + 5 + 6, 5), (6, 7, 1)]
    assert steps_of(1)[0] == [(2, 10 * (1 + 2 + 3 + 4), 4), (4, 10 * (5 + 6 + 7), 3)]
    steps, last, metrics = steps_of(2)
    assert steps == [(3, 100 * 15, 5), (5, 100 * 13, 2)] and last.terminated[0] and not last.truncated[0]
    assert metrics["wins"] == metrics["players/c/wins"] == metrics["points"] == 1
    assert (steps_of(1)[2]["losses"], steps_of(1)[2]["points"]) == (1, 0.5)


def test_a_seat_that_is_out_waits_for_the_end_of_the_game():
    steps, last, _ = steps_of(1, "env.options={turns:abcacac,b_leaves:3,cut:true}")
    assert steps == [(1, 10 * (1 + 2 + 3), 7)] and last.terminated[0]
    steps, last, _ = steps_of(2, "env.options={turns:abcacac,b_leaves:3,cut:true}")
    assert [step[0] for step in steps] == [2, 4, 6] and last.truncated[0] and not last.terminated[0]


def test_a_game_that_ends_before_the_seats_turn_still_counts():
    assert steps_of(2, "env.options.turns=ab")[0] == [(2, 300, 2)]


def test_a_time_limit_counts_every_move_and_is_no_end():
    steps, last, _ = steps_of(0, "env.max_episode_steps=4")
    assert steps == [(0, 1, 1), (1, 2 + 3 + 4, 3)] and last.truncated[0] and last.obs["obs"].item() == 4


def test_every_move_is_a_step():
    loop = play(start(seated("random", "Script", "env.num_envs=1")), 70)
    assert (loop.clock.steps, loop.clock.episodes) == (70, 10)
    assert {episode[2] for episode in loop.unlogged} == {7}


def test_evaluation_takes_the_seats_in_turn_across_its_batches():
    config = seated("random", "Script", "eval.episodes=45")
    assert evaluate(config.new_policy(), config)["returns"] == [28, 280, 2800] * 15


def test_an_evaluation_game_is_the_same_in_any_batch():
    def returns(count):
        config = seated("random", "Nim", f"eval.episodes={count}")
        return evaluate(config.new_policy(), config)["returns"]

    assert returns(30)[:7] == returns(7) and set(returns(30)) == {-1, 1}


@pytest.mark.parametrize(
    ("agent", "game", "overrides", "complaint"),
    [
        ("ppo", "Lopsided", "", "b has other spaces than a"),
        ("ppo", "Nim", "env.frame_stack=2", "env.frame_stack=2: a step of a turn-based game is one move"),
        ("ppo", "Nim", "env.workers=2", "env.workers=2: turn-based"),
        ("ppo", "tictactoe", "env.frame_skip=2", "env.frame_skip=2"),
        ("ppo", "Nim", "checkpoint.best_by=training", "best_by=training does not work in self-play"),
        ("ppo", "Nim", "train.levels=[{max_episode_steps:3}]", "train.levels is not for turn-based"),
        ("ppo", "catcher", "eval.opponent=latest", "eval.opponent=latest is for turn-based games"),
        ("qmix", "Nim", "", "whose players take turns"),
        ("neat", "tictactoe", "", "whose actions are masked"),
    ],
)
def test_refusals(agent, game, overrides, complaint):
    with pytest.raises(UserError, match=complaint):
        seated(agent, game, overrides)
