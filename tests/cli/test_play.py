"""`rlrun play`: the keys, the refusals, and the window itself under Xvfb."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pygame
import pytest
from PIL import ImageGrab

import rlrun
from rlrun.cli.keyboard import Keyboard
from rlrun.cli.main import main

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
def test_a_person_steers_and_quits(display):
    with playing(display, "env=catcher", "env.options.init_lives=1000") as (process, xdotool):
        soon(lambda: paddle(display)[1] == 130)  # 13 pixels, each exactly 10 wide: nothing is blurred
        start = paddle(display)[0]
        for key, wall in ("Left", start - 250), ("d", start + 260):
            xdotool("keydown", key)
            soon(lambda wall=wall: paddle(display)[0] == wall)
            xdotool("keyup", key)
        xdotool("key", "Escape")
        assert json.loads(process.communicate(timeout=60)[0])["episodes"] == 0 and process.returncode == 0


@pytest.mark.slow
def test_a_policy_plays_the_episodes_of_its_evaluation(display, tmp_path):
    words = ["agent=random", "env=catcher", "train.steps=100", "eval.episodes=3", "tracking.video_frames=0"]
    run = rlrun.train([*words, f"output_dir={tmp_path}"])
    with playing(display, run["run_dir"], "--episodes", "3", "--speed", "4") as (process, _):
        soon(lambda: paddle(display)[1] == 130)
        start = paddle(display)[0]
        soon(lambda: paddle(display)[0] != start)
        result = json.loads(process.communicate(timeout=120)[0])
    assert result["returns"] == run["eval"]["returns"]
    assert np.mean(result["lengths"]) == run["eval"]["length_mean"]
