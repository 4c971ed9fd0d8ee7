"""Self-play: its pool, its ratings, and its compiled form."""

import numpy as np
import pytest

from rlrun.agents.selfplay import LATEST, Pool
from rlrun.runs import archive
from rlrun.training.evaluation import evaluate
from rlrun.training.league import League
from rlrun.training.stop import StopRequest
from tests.agents.rig import assert_resumes_exactly, play, set_weights, start
from tests.envs.test_turns import seated

TORCH = "agent.engine=torch "
MEMORY = "network.memory={cell:gru,size:16} "
NIM_COLUMNS = 15 + 3  # the stones, and then the mask


def nim_player(config, take):
    """A linear policy that takes `take(stones)`."""
    policy, table = config.new_policy(), np.zeros((3, NIM_COLUMNS), np.float32)
    for stones in range(15):
        table[take(stones) - 1, stones] = 50
    set_weights(policy.actor, {"out.weight": table, "out.bias": 0})
    return policy


@pytest.fixture(scope="module")
def nim():
    config = seated("ppo", "Nim", TORCH + "network.hidden=[] selfplay.games=200 selfplay.random_moves=0")
    perfect = nim_player(config, lambda stones: stones % 4 or 1)
    flawed = nim_player(config, lambda stones: (stones % 4 or 1) if stones < 9 else 1)
    return config, perfect, flawed


def league_of(config, *members):
    pool = Pool(10, config.new_policy)
    for member in members:
        pool.add(member.state_dict(), 1200.0)
    return League(config, pool, StopRequest())


def test_elo_is_the_rating_that_expects_the_points(nim):
    pool = league_of(nim[0], nim[1]).pool
    assert pool.elo_of(0.5, 100) == pytest.approx(1200)
    assert pool.elo_of(10 / 11, 10**6) == pytest.approx(1600, abs=0.01)
    assert pool.elo_of(1.0, 100) == pytest.approx(1200 + 400 * np.log10(201), abs=0.01)
    pool.add(nim[1].state_dict(), 1600.0)
    assert pool.elo_of((0.5 + 1 / 11) / 2, 10**6) == pytest.approx(1200, abs=0.01)


def test_a_rating_rises_only_with_strength(nim):
    config, perfect, flawed = nim
    assert league_of(config, flawed).rating(flawed)["elo"] == pytest.approx(1200, abs=60)
    assert league_of(config, flawed).rating(perfect)["elo"] > 1400


def test_the_best_is_told_from_one_that_also_beats_random_play(nim):
    config, perfect, flawed = nim
    assert evaluate(flawed, config)["win_rate"] >= 0.75
    league = league_of(config, perfect, flawed)
    assert league.challenge(perfect, flawed)[0] and not league.challenge(flawed, perfect)[0]
    assert league.challenge(perfect, perfect)[0]  # the later of two equals


def test_a_full_pool_drops_its_oldest_and_holds_copies(nim):
    config, perfect, flawed = nim
    pool, policy = Pool(2, config.new_policy), config.new_policy()
    for elo, source in enumerate([perfect, flawed, flawed]):
        policy.load_state_dict(source.state_dict())
        pool.add(policy.state_dict(), elo)
    policy.load_state_dict(perfect.state_dict())
    assert pool.elos == [2, 1]
    assert {archive.sha256(each.state_dict()) for each in pool.policies} == {
        archive.sha256(flawed.state_dict())
    }


def test_games_are_shared_between_the_latest_and_the_pool():
    loop = start(seated("random", "Nim", "env.num_envs=2000 selfplay.latest_share=0.3"))
    loop.selfplay.pool.add({}, 1200.0)
    loop.begin_episodes()
    shares = [np.mean(loop.selfplay.playing == each) for each in (LATEST, 0, 1)]
    assert shares == pytest.approx([0.3, 0.35, 0.35], abs=0.04)
    assert loop.envs.own.mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(("agent", "overrides"), [("ppo", TORCH), ("dqn", MEMORY), ("a2c", MEMORY)])
@pytest.mark.parametrize("game", ["Nim", "Script"])
@pytest.mark.slow
def test_it_resumes_exactly(agent, game, overrides, tmp_path):
    assert_resumes_exactly(seated(agent, game, overrides), tmp_path)


def test_a_game_that_does_not_repeat_restarts_and_keeps_its_pool():
    config = seated("ppo", "Nim", TORCH + "env.options.seeded=false env.num_envs=16")
    stopped, resumed = play(start(config), 200), start(config)
    stopped.selfplay.pool.add(stopped.policy_state(), 1300.0)
    assert not resumed.resume(stopped.state_dict())
    assert play(resumed, 400).selfplay.pool.elos == [1200, 1300]


@pytest.mark.slow
def test_each_seat_has_a_memory_of_its_own():
    config = seated("ppo", "Secret", MEMORY + "train.steps=8000 agent.update_every=128 agent.batch_size=32")
    policy = play(start(config)).agent.policy
    assert evaluate(policy, config)["return_mean"] == 1
    league = league_of(seated("ppo", "Secret", MEMORY + "selfplay.random_moves=0"), policy)
    assert league.rating(policy)["draws"] > 0.9  # so the opponent named its own card too


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "board", "overrides"),
    [("ppo", "connect_four", "agent.normalise_obs=true"), ("dqn", "tictactoe", "selfplay.random_moves=0.5")],
)
def test_a_compiled_stretch_is_the_same_to_the_bit(agent, board, overrides, tmp_path):
    config, states = seated(agent, board, overrides), []
    for compiled in True, False:
        loop = start(config)
        assert loop.compiled
        loop.compiled = loop.compiled if compiled else None
        for until in 200, 400, 900:
            loop.selfplay.pool.add(play(loop, until).policy_state(), 0.0)
        loop.agent.metrics()
        states.append(archive.sha256(loop.state_dict()))
    assert states[0] == states[1]
    assert_resumes_exactly(config, tmp_path)
