"""The compiled MinAtar games are the package's."""

from collections import Counter

import numpy as np
import pytest

from rlrun.compiler.jit import lean_kernel
from rlrun.envs.builtin.minatar import MinAtarEnvs
from rlrun.envs.gym.sync import SyncEnvs
from rlrun.envs.gym.workers import WorkerEnvs
from rlrun.errors import RunError
from rlrun.games.minatar import asterix, seaquest, space_invaders
from rlrun.games.minatar.ids import GAMES, IDS
from rlrun.runs import archive
from rlrun.training.building.compose import compose
from tests.agents.rig import LIBRARY, assert_resumes_exactly, play, start
from tests.envs.minatar_play import replay
from tests.envs.specs import spec_from

pytestmark = pytest.mark.slow

HOARD, SHUTTLE, LINGER, STAY_UNDER = range(4)  # ways to play Seaquest


@lean_kernel
def nothing(s, taste):
    return 0.0


@lean_kernel
def progress(s, taste):
    return -0.01 * s.y


@lean_kernel
def spared(s, taste):
    """With a taste for it, the player lets a few aliens come down."""
    return taste * min(s.aliens_left, 3) * (s.march_every == space_invaders.MARCH_EVERY)


@lean_kernel
def by_taste(s, taste):
    if taste == HOARD:
        return (5.0 if s.divers < 0 else 0.4 * s.divers) + 0.005 * s.oxygen
    if taste == SHUTTLE:
        return 0.6 * s.level + (0.3 - 0.05 * s.y) * (s.divers > 0)
    return 0.3 * s.divers - 0.01 * s.oxygen if taste == LINGER else -1e5 * (s.y == 0)


def assert_reaches(name, worth, events, *players):
    """Replays random play and then each of `players`. Each of `events(before, reward, after)` must happen."""
    seen = Counter()
    for seed, player in enumerate([{"steps": 3000, "lapses": 1.0}, *players]):
        for step in replay(f"MinAtar/{name}-v{seed % 2}", seed, worth=worth, **player):
            seen.update({event: int(happened) for event, happened in events(*step).items()})
    assert [event for event in seen if not seen[event]] == []


def test_asterix_is_replayed():
    def events(before, reward, after):
        return {
            "gold": reward,
            "every lane is taken at a spawn": before["spawn_wait"] == 0
            and np.count_nonzero(before["lanes"]["heading"]) == 8,
            "caught after the last level began": after["over"] and after["steps"] > 10 * asterix.LEVEL_STEPS,
        }

    players = {"steps": 3000, "lapses": 0.2}, {"steps": 4000, "skilled_for": 1200}
    assert_reaches("Asterix", nothing, events, *players)


def test_breakout_is_replayed():
    def events(before, reward, after):
        returned = before["y"] == after["y"] == 8
        return {
            "a new wall": after["bricks_left"] > before["bricks_left"],
            "through a brick": before["struck"] and after["struck"],
            "off the ceiling": before["y"] == after["y"] == 0,
            "off the paddle's face": returned and before["dx"] == after["dx"],
            "off its corner": returned and before["dx"] != after["dx"] and 0 < after["x"] < 9,
            "missed": after["over"],
        }

    players = {"steps": 3000, "lapses": 0.1}, {"steps": 4000, "skilled_for": 1500}
    assert_reaches("Breakout", nothing, events, *players)


def test_freeway_is_replayed():
    def events(before, reward, after):
        return {"across": reward, "run over": 1 < before["y"] < 8 and after["y"] == 9, "time": after["over"]}

    assert_reaches("Freeway", progress, events, {"steps": 3000}, {"steps": 3000, "lapses": 0.3})


def test_space_invaders_is_replayed():
    def events(before, reward, after):
        new_wave = after["aliens_left"] > before["aliens_left"]
        return {
            "a quicker wave": after["march_every"] < before["march_every"],
            "a wave after the quickest": new_wave and before["march_every"] == space_invaders.QUICKEST_WAVE,
            "bombed": after["over"] and after["bombs"][9] >> after["x"] & 1,
            "run into": after["over"] and after["aliens"][9] >> after["x"] & 1,
            "landed": after["over"] and before["aliens"][9] and after["aliens"][0],
        }

    players = {"steps": 3000, "lapses": 0.2}, {"steps": 4000, "skilled_for": 1500}
    assert_reaches("SpaceInvaders", spared, events, *players, {"steps": 4000, "taste": 1})


def test_seaquest_is_replayed():
    def events(before, reward, after):
        up, divers = before["y"] > 0 and after["y"] == 0, before["divers"]
        return {
            "up with none": up and divers == 0 and after["over"],
            "up with some": up and 0 < divers < 6,
            "up with six": up and divers == 6 and reward > 1,
            "up again after six": up and divers < 0,
            "up on the last breath": up and before["oxygen"] == 1,
            "out of oxygen": before["oxygen"] == 0 and after["over"],
            "hit after the last level began": after["over"] and after["level"] > seaquest.ENEMY_EVERY,
        }

    players = (
        {"steps": 3000, "taste": HOARD, "skilled_for": 1000},
        {"steps": 12000, "taste": SHUTTLE, "lapses": 0.02},
        {"steps": 3000, "taste": LINGER, "lapses": 0.03},
        {"steps": 500, "taste": STAY_UNDER},
    )
    assert_reaches("Seaquest", by_taste, events, *players)


def spec_of(env_id="MinAtar/Breakout-v1", **settings):
    return spec_from("gym", id=env_id, **settings).filled_in()


def test_seaquest_stops_if_its_table_is_full():
    envs = spec_of("MinAtar/Seaquest-v1").make(1, "train")
    envs.reset([0])
    envs.states["count"], envs.states["diver_wait"] = seaquest.MOST_THINGS, 0
    with pytest.raises(RunError, match="no room"):
        envs.step(np.zeros(1, int), np.ones(1, bool))


@pytest.mark.parametrize("name", GAMES)
def test_random_play_on_their_own_generators_looks_alike(name):
    def summaries(envs):
        """Of one episode in each: its length and return, and what each row and column of a channel held."""
        rng, active, totals = np.random.default_rng(envs.count), np.ones(envs.count, bool), 0
        envs.reset(range(envs.count))
        while active.any():
            step = envs.step(rng.integers(envs.action_space.n, size=envs.count), active)
            lines = [step.obs.sum(axis).reshape(envs.count, -1) for axis in (1, 2)]
            totals += np.column_stack([active, step.reward, *lines]) * active[:, None]
            active = active & ~step.ended
        return totals

    spec = spec_of(f"MinAtar/{name}-v1", max_episode_steps=50)
    ours, theirs = summaries(spec.make(2000, "train")), summaries(spec.make(250, "eval"))
    error = np.concatenate([ours, theirs]).std(0) * (1 / len(ours) + 1 / len(theirs)) ** 0.5
    assert np.all(np.abs(ours.mean(0) - theirs.mean(0)) <= 4.5 * error)


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("settings", [{}, {"read_as": "vector"}, {"frame_stack": 2}])
def test_an_agent_sees_no_difference(env_id, settings):
    spec = spec_of(env_id, **settings)
    ours, theirs = spec.build(2, "train"), spec.build(2, "eval")
    assert isinstance(getattr(ours, "inner", ours), MinAtarEnvs)
    assert ours.spaces == theirs.spaces
    first, expected = ours.reset([0, 1]), theirs.reset([0, 1])
    assert (first.shape, first.dtype) == (expected.shape, expected.dtype)


@pytest.mark.parametrize(
    "settings",
    [
        {"compiled": False},
        {"vectorised": False},
        {"frame_skip": 2},
        {"options": {"sticky_action_prob": 0.0}},
        {"wrappers": ("gymnasium.wrappers.RecordEpisodeStatistics",)},
    ],
)
def test_they_are_only_for_training_on_the_usual_task(settings):
    assert type(spec_of().make(2, "eval")) is SyncEnvs
    assert type(spec_of(**settings).make(2, "train")) is SyncEnvs


def test_workers_step_the_packages_games_only():
    assert "env.workers is unused" in spec_of(num_envs=4, workers=2).warnings()[-1]
    envs = spec_of(num_envs=4, workers=2, compiled=False).make(4, "train")
    envs.close()
    assert isinstance(envs, WorkerEnvs)


@pytest.mark.parametrize("action", [-1, 3])
def test_an_action_that_the_game_lacks_is_refused(action):
    envs = spec_of().make(2, "train")
    envs.reset([0, 1])
    with pytest.raises(RunError, match="does not have"):
        envs.step(np.array([0, action]), np.ones(2, bool))


def test_a_time_limit_truncates_and_an_inactive_game_stands_still():
    envs = spec_of("MinAtar/Freeway-v1", max_episode_steps=7).make(2, "train")
    first = envs.reset([0, 1])
    steps = [envs.step(np.zeros(2, int), np.array([True, False])) for _ in range(7)]
    assert [step.truncated.tolist() for step in steps] == [[False, False]] * 6 + [[True, False]]
    assert not steps[-1].terminated.any() and np.array_equal(envs.restart(steps[-1])[1], first[1])


def config_of(name, words):
    task = f"env=gym env.id=MinAtar/{name}-v1 env.num_envs=4 env.max_episode_steps=60"
    small = "device=cpu threads=1 train.steps=1000 network.hidden=[16] agent.update_every=16"
    return compose(f"{task} {small} {words}".split(), LIBRARY)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Seaquest", "agent=ppo network=mlp agent.batch_size=8"),
        ("Asterix", "agent=pqn network=mlp env.read_as=vector agent.batch_size=8"),
        ("Breakout", "agent=dqn network=mlp agent.warmup_steps=16 agent.replay.capacity=64"),
    ],
)
def test_a_stretch_is_one_call_that_learns_what_single_steps_do_and_resumes(name, words, tmp_path):
    config = config_of(name, words)
    whole, stepped = start(config), start(config)
    assert whole.compiled
    stepped.compiled = None
    assert len({archive.sha256(play(loop, 400).state_dict()) for loop in (whole, stepped)}) == 1
    assert_resumes_exactly(config, tmp_path, end=400)


@pytest.mark.parametrize(("name", "frames"), [("Freeway", 1), ("SpaceInvaders", 2)])
def test_convolutions_train_and_resume(name, frames, tmp_path):
    config = config_of(name, f"agent=a2c env.frame_stack={frames}")
    assert (config.run.network["name"], config.setup.engine.name) == ("grid", "compiled")
    assert_resumes_exactly(config, tmp_path)
