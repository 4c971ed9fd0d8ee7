"""The original PLE package as a backend, and users' own PLE games."""

import copy
import importlib.util
from dataclasses import replace

import numpy as np
import pygame
import pytest

import rlrun
from rlrun.cli.main import main
from rlrun.envs.builtin.registered import game_spec
from rlrun.envs.ids import GAMES
from rlrun.errors import RunError, UserError
from tests.envs.specs import spec_from
from tests.envs.test_adapters import wander

HAVE_PLE = importlib.util.find_spec("ple") is not None
needs_ple = pytest.mark.skipif(not HAVE_PLE, reason="the original `ple` package is not importable")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # the original's own
LAMP = "tests.envs.lamp.Lamp"


def build(name, count=1, backend="ple", limit=None, **keywords):
    return replace(game_spec(name, keywords), backend=backend, max_episode_steps=limit).build(count, "eval")


def press(envs, action):
    return envs.step(np.broadcast_to(action, envs.count), np.ones(envs.count, bool))


@pytest.mark.skipif(HAVE_PLE, reason="`ple` is importable")
@pytest.mark.parametrize("words", [["env=catcher", "env.backend=ple"], ["env=ple", "env.game=mine.Mine"]])
def test_without_ple_one_line_says_what_is_missing(words, tmp_path, capsys):
    assert main(["train", *words, f"output_dir={tmp_path / 'out'}"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "ntasfi/PyGame-Learning-Environment" in line and not any(tmp_path.iterdir())


@pytest.mark.parametrize("game", ["Doom", "ple.games.doom.Doom", "ple.games.Doom"])
def test_doom_is_refused(game):
    with pytest.raises(UserError, match="Doom is not a pygame game"):
        spec_from("ple", game=game).filled_in()


def test_python2_movement_is_ours_alone():
    with pytest.raises(UserError, match="python2_movement=true is not in the original"):
        build("MonsterKong", python2_movement=True)


@needs_ple
@pytest.mark.parametrize(
    ("name", "player"),
    [
        *[(name, 2) for name in ("FlappyBird", "Catcher", "Pixelcopter", "Pong", "Snake")],
        *[(name, 4) for name in ("PuckWorld", "WaterWorld")],
    ],
)
def test_the_player_moves_as_ours_does(name, player):
    """The first few raw numbers are the player's own, which owe nothing to chance."""
    paths = []
    for backend in "native", "ple":
        envs = build(name, backend=backend, obs="state", frame_skip=2)
        envs.reset([3])
        actions = [1, 0, envs.action_space.n - 1]
        paths.append(np.array([press(envs, action).obs[0] for action in actions]))
    assert paths[0].shape == paths[1].shape
    np.testing.assert_allclose(paths[1][:, :player], paths[0][:, :player], rtol=1e-6)


@needs_ple
@pytest.mark.parametrize("keywords", [{}, {"obs": "pixels", "frame_stack": 1, "pixels": {"size": 20}}])
def test_observations_are_ours(keywords):
    """Under `legacy`, Pong's first serve is fixed."""
    ours, theirs = (build("Pong", backend=backend, legacy=True, **keywords) for backend in ("native", "ple"))
    ours.reset([0]), theirs.reset([1])
    for action in [0, 0, 1, 2] * 4:
        np.testing.assert_allclose(press(theirs, action).obs, press(ours, action).obs, atol=1e-6)
        assert np.array_equal(theirs.render(0), ours.render(0))


@needs_ple
@pytest.mark.parametrize("name", GAMES)
def test_an_episode_depends_on_its_seed_alone(name):
    alone, among = build(name, obs="pixels"), build(name, 2, obs="pixels")
    other = build("Snake", width=90, height=70)
    among.reset([8, 9]), other.reset([0])
    for _ in range(6):
        press(among, 0)
    first = alone.reset([5])
    assert np.array_equal(among.reset([4, 5])[1:], first) and first.any()
    for action in [0, 1, 1, 0, 1, 0]:
        step, expected = press(among, [1 - action, action]), press(alone, action)
        press(other, 3)
        assert np.array_equal(step.obs[1:], expected.obs) and step.reward[1] == expected.reward[0]
    assert not np.array_equal(expected.obs, first)


@needs_ple
def test_pygame_and_numpy_are_left_as_they_were():
    before = pygame.event.get, pygame.display.set_mode
    envs = build("RaycastMaze")
    envs.reset([0])
    pygame.event.post(pygame.event.Event(pygame.QUIT))  # a window's, which would make the game exit
    press(envs, 0)
    assert pygame.event.get(pygame.QUIT)
    assert (pygame.event.get, pygame.display.set_mode) == before and "int" not in vars(np)


@needs_ple
def test_the_screen_after_a_reset_is_the_new_episodes():
    envs = build("PuckWorld", limit=20, obs="pixels", frame_stack=1)
    envs.reset([0])
    for _ in range(20):
        step = press(envs, 2)
    first = envs.restart(step)
    assert np.array_equal(first, press(envs, 4).obs) and not np.array_equal(first, step.obs)


@needs_ple
@pytest.mark.parametrize("legacy", [False, True])
def test_the_faults_around_resets_need_legacy(legacy):
    bird = build("FlappyBird", limit=30, obs="state", legacy=legacy)
    bird.reset([0])
    for _ in range(30):
        step = press(bird, 1)
    assert (bird.restart(step)[0, 1] != 0) == legacy

    serves = build("Pong", 4, obs="state", legacy=legacy).reset(range(4))[:, 6]
    assert (len(set(serves)) == 1) == legacy

    kinds = build("WaterWorld", 40, obs="state", legacy=legacy).reset(range(40))[:, 6::3]
    assert (kinds == -1).all(axis=1).any() == legacy


@needs_ple
@pytest.mark.parametrize(("legacy", "paid"), [(False, 100), (True, 1)])
def test_waterworld_pays_the_rewards_given_unless_legacy(legacy, paid):
    envs = build("WaterWorld", num_creeps=20, legacy=legacy, rewards={"positive": 100, "negative": -100})
    envs.reset([0])
    rewards = {press(envs, n // 10 % 4).reward[0] for n in range(200)}
    assert {paid, -paid} <= rewards and all(reward % paid == 0 for reward in rewards)


@needs_ple
@pytest.mark.parametrize(("width", "error"), [(1500, AttributeError), (25, IndexError)])
def test_a_state_dict_that_raises_is_made_good(width, error):
    envs = build("Pixelcopter", obs="state", width=width)
    envs.reset([0])
    original, raised = envs.singles[0].env.original, 0
    for _ in range(1000):
        original.game.player.pos.y, original.game.player.momentum, original.game.lives = 24, 0, 99
        raw = press(envs, 1).obs[0]
        try:
            assert original.repairs.nearest_state() == pytest.approx(original.game.getGameState())
        except error:
            raised += 1
            assert raw[2] + raw[3] == pytest.approx(24) and raw[4] > 0  # the opening, and the way to a block
    assert 0 < raised < 1000


@needs_ple
def test_options_that_the_original_cannot_start_with_are_refused():
    with pytest.raises(UserError, match="the original fails to start"):
        build("RaycastMaze", map_size=7)


@needs_ple
@pytest.mark.parametrize(("name", "obs"), [("FlappyBird", "pixels"), ("WaterWorld", "sensors")])
def test_resuming_is_exact(name, obs):
    envs, resumed = (build(name, 2, limit=7, obs=obs) for _ in range(2))
    envs.reset([1, 2])
    wander(envs, 10)
    resumed.load_state_dict(copy.deepcopy(envs.state_dict()))
    assert wander(resumed, 8) == wander(envs, 8)


@needs_ple
def test_an_own_game_is_seen_by_its_state_in_the_order_of_its_keys():
    envs = (
        spec_from("ple", game=LAMP, rewards={"positive": 3}, ale_actions=True).filled_in().build(1, "train")
    )
    left, right, turns = envs.reset([0])[0]
    assert (left + right, turns) == (1, 1)
    assert press(envs, int(right)).reward[0] == 3 and press(envs, 5).reward[0] == 0


@needs_ple
def test_an_own_game_gets_tuples_and_objects():
    options = {"sides": [50, 30], "margin": {"_target_": "types.SimpleNamespace", "top": 2}}
    envs = spec_from("ple", game="tests.envs.lamp.Sized", options=options).filled_in().build(1, "train")
    assert envs.reset([0]).shape == (1, 4, 32, 50)


@needs_ple
def test_an_own_game_without_a_state_is_seen_by_its_pixels():
    envs = spec_from("ple", game="tests.envs.lamp.Blind", options={"width": 50}).filled_in().build(1, "train")
    assert envs.reset([0]).shape == (1, 4, 36, 50)
    assert np.unique(envs.render(0).reshape(-1, 3), axis=0).tolist() == [[0, 0, 60], [255, 200, 0]]


@needs_ple
@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"game": "Catchr"}, "Did you mean Catcher"),
        ({"game": "pathlib.Path"}, "not a subclass of PyGameWrapper"),
        ({"game": LAMP, "options": {"depth": 1}}, "cannot be made with env.options"),
        ({"game": LAMP, "rewards": {"positiv": 1}}, "Did you mean env.rewards.positive"),
        ({"game": "flappybird", "fps": 60}, "runs only at env.fps=30"),
        ({"game": "tests.envs.lamp.Blind", "obs": "state"}, "has no state dict"),
        ({"game": "tests.envs.lamp.Wordy"}, "not all numbers"),
        ({"game": "tests.envs.lamp.Busy", "ale_actions": True}, "allows six actions"),
    ],
)
def test_mistakes_with_an_own_game_are_explained(settings, complaint):
    with pytest.raises(UserError, match=complaint):
        spec_from("ple", **settings).filled_in().build(1, "train")


@needs_ple
def test_a_state_that_changes_its_size_is_explained():
    envs = spec_from("ple", game="snake").filled_in().build(1, "train")
    envs.reset([0])
    envs.singles[0].env.original.game.player.grow()
    with pytest.raises(RunError, match="went from 13 numbers to 16"):
        press(envs, 0)


@needs_ple
@pytest.mark.slow
def test_an_own_game_is_learnt_and_filmed(tmp_path):
    words = ["env=ple", f"env.game={LAMP}", "train.steps=15000", "eval.episodes=5", f"output_dir={tmp_path}"]
    run = rlrun.train(words)
    assert run["eval"]["return_mean"] == 10
    assert main(["eval", run["run_dir"]]) == 2
    assert main(["eval", run["run_dir"], "--allow-import", "--video", str(tmp_path / "lamp.mp4")]) == 0
    assert (tmp_path / "lamp.mp4").stat().st_size


@needs_ple
@pytest.mark.slow
def test_a_policy_trained_on_ours_scores_the_same_on_the_original(tmp_path):
    words = ["env=catcher", "train.steps=100000", "env.max_episode_steps=500", "eval.episodes=40"]
    run = rlrun.train([*words, f"output_dir={tmp_path}"])
    ours, theirs = run["eval"], rlrun.evaluate(run["run_dir"], ["env.backend=ple"])
    error = np.hypot(ours["return_std"], theirs["return_std"]) / np.sqrt(40)
    assert ours["return_mean"] > 5 and abs(ours["return_mean"] - theirs["return_mean"]) < 4 * error
    assert (
        rlrun.evaluate(run["run_dir"], ["env.backend=ple", "eval.episodes=3"])["returns"]
        == theirs["returns"][:3]
    )
