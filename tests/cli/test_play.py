"""`rlrun play`: the keys, the refusals, and the window itself under Xvfb."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas
import pygame
import pytest
from PIL import ImageGrab

import rlrun
from rlrun.cli.keyboard import Keyboard
from rlrun.cli.main import main
from rlrun.cli.window import Window
from rlrun.training import trajectories

MOVES = ("up", "left", "right", "down", "noop")


def keyed(keyboard, steps, down=(), up=()):
    events = [(pygame.KEYDOWN, key) for key in down] + [(pygame.KEYUP, key) for key in up]
    keyboard.take(pygame.event.Event(kind, key=key) for kind, key in events)
    return [keyboard.names[keyboard.action()] for _ in range(steps)]


def test_a_held_key_acts_until_it_is_let_go():
    keyboard = Keyboard(MOVES, "PuckWorld")
    assert keyed(keyboard, 3, down=[pygame.K_a]) == ["left"] * 3
    assert keyed(keyboard, 5, down=[pygame.K_UP]) == ["up", "left", "up", "left", "up"]
    assert keyed(keyboard, 1, up=[pygame.K_a, pygame.K_UP]) == ["noop"]


def test_taps_between_two_steps_all_count():
    keys = [pygame.K_DOWN, pygame.K_LEFT]
    assert keyed(Keyboard(MOVES, "Snake"), 3, down=keys, up=keys) == ["down", "left", "noop"]


def test_a_held_flap_is_one_flap():
    keyboard = Keyboard(("up", "noop"), "rlrun.games.flappybird.FlappyBird")
    assert keyed(keyboard, 3, down=[pygame.K_SPACE]) == ["up", "noop", "noop"]


def test_actions_with_other_names_get_spare_keys():
    keyboard = Keyboard(("fire", "jump", "noop"), "mine.Mine")
    assert keyed(keyboard, 2, down=[pygame.K_1, pygame.K_SPACE]) == ["fire", "jump"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("env=snake", "play needs a display"),
        ("env=cartpole", "has no keys"),
        ("env=snake agent=ppo", "takes only env"),
        ("env=snake --speed 0", "--speed 0.0 should be"),
        ("snake", "rlrun play env=snake"),
        ("one two", "takes one RUN"),
        ("env=snake --trajectories mine.txt", "should end in .npz"),
        ("env=snake --trajectories new/mine.npz", "play needs a display"),
    ],
)
def test_refusals_are_one_line(line, complaint, capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER":
        monkeypatch.delenv(name, raising=False)
    if "display" in complaint and sys.platform != "linux":
        pytest.skip("only on Linux does the display come from the environment")
    assert main(["play", *line.split()]) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert complaint in message and not any(tmp_path.iterdir())


@pytest.mark.slow
def test_a_new_episode_follows_each_end(capsys, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert main(["play", "env=snake", "--episodes", "2", "--speed", "100", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["lengths"] == [33, 33]  # straight into the right wall


def test_a_recording_is_refused_before_the_window_opens(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rlrun.cli.viewing.open_display", None)
    (tmp_path / "mine.npz").write_text("earlier")
    assert "exists already" in cli("play", "env=snake", "--trajectories", "mine.npz", status=2)
    assert "cannot be written" in cli("play", "env=snake", "--trajectories", "mine.npz/a.csv", status=2)
    assert (tmp_path / "mine.npz").read_text() == "earlier"


@pytest.fixture
def script(monkeypatch):
    """Takes functions, each of which is called after that many frames have been shown, with no display."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    show, shown, events = Window.show, [], {}

    def showing(window, frame, status):
        show(window, frame, status)
        shown.append(status)
        events.get(len(shown), lambda: None)()

    monkeypatch.setattr(Window, "show", showing)
    return events


def pressing(key, text=""):
    return lambda: pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key, unicode=text))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (pressing(pygame.K_ESCAPE), 0),
        (lambda: pygame.event.post(pygame.event.Event(pygame.QUIT)), 0),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 143),
        (lambda: 1 / 0, 1),
    ],
    ids=["escape", "closed", "ctrl-c", "terminated", "error"],
)
def test_a_recording_is_kept_however_the_play_ends(ending, status, script, cli):
    script[1 + 33 + 1 + 5] = ending  # each episode begins with a frame before its first step
    cli("play", "env=snake", "--speed", "1000", "--trajectories", "new/mine.npz", status=status)
    steps = np.load("new/mine.npz")
    assert np.bincount(steps["episode"]).tolist() == [33, 5] and "Saved 38 steps" in cli.stderr
    assert [np.flatnonzero(steps[flag]).tolist() for flag in ("terminated", "truncated")] == [[32], [37]]


@pytest.mark.slow
def test_a_recording_whose_name_was_taken_meanwhile_is_kept_elsewhere(script, cli, tmp_path, monkeypatch):
    (spare := tmp_path / "spare").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spare))
    script[3] = lambda: (tmp_path / "mine.csv").write_text("another")
    said = cli(
        "play", "env=snake", "--speed", "1000", "--episodes", "1", "--trajectories", "mine.csv", status=1
    )
    (kept,) = spare.glob("*/mine.npz")
    assert str(kept) in said and len(np.load(kept)["action"]) == 33
    assert (tmp_path / "mine.csv").read_text() == "another"


@pytest.mark.slow
def test_the_play_stops_when_no_more_can_be_kept(script, cli, monkeypatch):
    monkeypatch.setattr(trajectories, "MOST_BYTES", 1000)
    words = "env=snake --speed 1000 --episodes 1 --trajectories mine.npz --json"
    assert cli("play", *words.split())["episodes"] == 0 and "has only the first" in cli.stderr
    assert np.load("mine.npz")["truncated"][-1]


@pytest.mark.slow
def test_waiting_is_not_recorded_in_a_game_that_has_no_action_for_it(script, cli):
    script |= {4: pressing(pygame.K_LEFT), 9: pressing(pygame.K_UP), 14: pressing(pygame.K_ESCAPE)}
    cli("play", "env=bulldozer", "--speed", "1000", "--trajectories", "mine.npz")
    assert np.load("mine.npz")["action"].tolist() == [2, 0]


@pytest.mark.slow
def test_a_challengers_moves_are_recorded_with_their_masks(script, cli):
    cli(
        "train",
        "agent=random",
        "env=tictactoe",
        "train.steps=16",
        "eval.episodes=2",
        "tracking.video_frames=0",
    )
    script |= {2: pressing(pygame.K_5, "5"), 8: pressing(pygame.K_ESCAPE)}
    cli("play", "--against", "latest", "--speed", "1000", "--trajectories", "mine.npz")
    steps = np.load("mine.npz")
    assert steps["action"].tolist() == [4] and steps["mask"].all() and steps["next_mask"].sum() == 7


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1000x800x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextlib.contextmanager
def playing(display, *words):
    """Yields the process, and a function that runs xdotool."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SDL_", "WAYLAND"))}
    env["DISPLAY"] = display

    def xdotool(*words):
        subprocess.run(["xdotool", *words], env=env, check=True, capture_output=True, timeout=60)

    command = [sys.executable, "-m", "rlrun", "play", *words, "--json"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        try:
            xdotool("search", "--sync", "--onlyvisible", "--pid", str(process.pid), "windowfocus")
            yield process, xdotool
        finally:
            process.kill()


def paddle(display):
    """The left edge and the width of Catcher's paddle: the longest row of pure white on the screen."""
    white = (np.array(ImageGrab.grab(xdisplay=display)) == 255).all(axis=2)
    row = white[white[:-120].sum(axis=1).argmax()]
    return row.argmax(), row.sum()


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
def test_a_person_steers_and_quits(display, cli, tmp_path):
    game, mine = ["env=catcher", "env.options.init_lives=1000"], str(tmp_path / "mine.csv")
    with playing(display, *game, "--trajectories", mine) as (process, xdotool):
        soon(lambda: paddle(display)[1] == 130)  # 13 pixels, each exactly 10 wide: nothing is blurred
        start = paddle(display)[0]
        for key, wall in ("Left", start - 250), ("d", start + 260):
            xdotool("keydown", key)
            soon(lambda wall=wall: paddle(display)[0] == wall)
            xdotool("keyup", key)
        xdotool("key", "Escape")
        assert json.loads(process.communicate(timeout=60)[0])["episodes"] == 0 and process.returncode == 0
    steps = pandas.read_csv(mine)
    assert [action for action, _ in itertools.groupby(steps.action[steps.action != 2])] == [0, 1]
    brief = (
        "train.steps=300 agent.engine=torch eval.episodes=1 env.max_episode_steps=20 tracking.video_frames=0"
    )
    clone = rlrun.load_policy(
        cli("train", "agent=bc", *game, f"data.path={mine}", *brief.split(), "--json")["run_dir"]
    )
    chosen = [int(clone(obs)) for obs in steps.filter(regex="^obs").to_numpy(np.float32)]
    assert {0, 1} <= set(chosen) and (chosen == steps.action).sum() > steps.action.value_counts().max()


@pytest.mark.slow
def test_a_policy_plays_the_episodes_of_its_evaluation(display, tmp_path):
    words = ["agent=random", "env=catcher", "train.steps=100", "eval.episodes=3", "tracking.video_frames=0"]
    run = rlrun.train([*words, f"output_dir={tmp_path}"])
    words = "--episodes", "3", "--speed", "4", "--trajectories", str(tmp_path / "its.npz")
    with playing(display, run["run_dir"], *words) as (process, _):
        soon(lambda: paddle(display)[1] == 130)
        start = paddle(display)[0]
        soon(lambda: paddle(display)[0] != start)
        result = json.loads(process.communicate(timeout=120)[0])
    assert result["returns"] == run["eval"]["returns"]
    assert np.mean(result["lengths"]) == run["eval"]["length_mean"]
    steps = np.load(tmp_path / "its.npz")
    assert np.bincount(steps["episode"], steps["reward"]).tolist() == run["eval"]["returns"]
