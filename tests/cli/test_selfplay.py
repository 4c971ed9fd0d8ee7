"""Turn-based games, through the commands."""

import json
import signal
from pathlib import Path

import numpy as np
import pygame
import pytest
from PIL import Image, ImageGrab

import rlrun
from benchmarks.results.boards import lines_lost
from rlrun.cli.challenger import Challenger
from rlrun.config.library import Library
from rlrun.games.boards import MARKS
from rlrun.networks.spec import MemorySpec
from rlrun.runs.folder import RunFolder
from rlrun.training.building.compose import compose
from tests.cli.test_play import display, playing, soon  # noqa: F401
from tests.commands import finish, record, run_json, spawn, wait_until
from tests.envs.test_turns import seated
from tests.turn_games import Nim

NIM = ["env=pettingzoo", "env.id=tests.turn_games:Nim", "tracking.video_frames=0"]
BRIEF = ["train.steps=6000", "eval.episodes=20", "selfplay.games=20", "tracking.video_frames=0"]


def test_a_persons_move_is_a_click_or_a_number_and_must_be_legal():
    config = seated("random", "connect_four")
    person = Challenger(config.new_policy(), config)
    obs = person.make_envs().reset([0])
    obs["mask"][0, 2] = 0

    def key(text):
        return pygame.event.Event(pygame.KEYDOWN, key=ord(text), unicode=text)

    assert person.act(obs, [key("3"), key("8"), key("0"), key("x")]) is None
    assert person.is_ready([key("7")]) and person.act(obs, [key("3")]).tolist() == [6]
    assert person.act(obs, [pygame.event.Event(pygame.MOUSEBUTTONDOWN, pos=(70, 200))]).tolist() == [1]


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["ppo", pytest.param("dqn", marks=pytest.mark.long)])
def test_a_users_game_is_learned_perfectly_with_the_defaults(cli, agent):
    steps = 60_000 if agent == "ppo" else 120_000  # DQN is slow to learn the start that is met least often
    run = cli("train", f"agent={agent}", *NIM, f"train.steps={steps}", "--json")
    policy, game = rlrun.load_policy(run["run_dir"]), Nim()
    for game.stones in (stones for stones in range(15) if stones % 4):
        assert policy(game.observe("a")) == game.stones % 4
    curves = RunFolder(Path(run["run_dir"])).curves()
    assert len(elo := curves["selfplay/elo"]) == 10 and elo[-1][1] > 1350
    for part in "train", "eval", "selfplay":
        assert {f"{part}/players/{seat}/{end}" for seat in "ab" for end in ("wins", "draws", "losses")} < {
            *curves
        }


@pytest.mark.slow
def test_a_policy_from_our_tictactoe_never_loses_pettingzoos(cli, tmp_path):
    run = cli("train", "env=tictactoe", "tracking.video_frames=0", "--json")
    assert lines_lost(rlrun.load_policy(run["run_dir"])) == 0
    theirs = cli("eval", "latest", "env=pettingzoo_tictactoe", "eval.episodes=200", "--json")
    assert theirs["returns"] == run["eval"]["returns"][:200] and theirs["metrics"]["losses"] == 0

    weak = cli("train", "agent=ppo", "env=tictactoe", *BRIEF, f"eval.opponent={run['run_id']}", "--json")
    assert weak["eval"]["metrics"]["wins"] == 0 < weak["eval"]["metrics"]["losses"]
    assert "100.0% draws" in cli(
        "eval", run["run_dir"], f"eval.opponent={run['run_dir']}", "--video", "a.gif"
    )
    assert "eval.random_opening=2 to vary them" in cli.stderr and Image.open("a.gif").n_frames == 1 + 9
    varied = cli("eval", run["run_dir"], f"eval.opponent={run['run_dir']}", "eval.random_opening=3", "--json")
    assert 0.1 < varied["win_rate"] < 0.5

    Path(run["run_dir"]).rename(tmp_path / "gone")  # checkpoints carry their opponent
    assert cli("eval", weak["run_dir"], "--json") == weak["eval"]
    complaint = cli("train", "env=connect_four", f"eval.opponent={weak['run_dir']}", status=2)
    assert "learned in tictactoe, and its observations or its actions differ from this game's" in complaint
    assert "is not random, so it is a RUN" in cli("eval", "latest", "eval.opponent=randon", status=2)
    assert cli("export", "latest", "--onnx", "a.onnx", "--raw", "--json")["agreement"] == 1


@pytest.mark.slow
def test_a_killed_run_resumes_with_its_pool_ratings_and_best(tmp_path):
    words = [
        "train",
        "agent=ppo",
        *NIM,
        "train.steps=30000",
        "selfplay={snapshot_every:1500,pool_size:3,games:20}",
    ]
    whole = run_json(*words, "output_dir=whole", cwd=tmp_path)
    process = spawn(*words, cwd=tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("outputs/runs/*/checkpoints/*"))) >= 5, pause=0.01)
    process.send_signal(signal.SIGKILL)
    finish(process, -signal.SIGKILL)
    resumed = run_json("resume", "latest", "--allow-import", cwd=tmp_path)
    for field in "weights_sha256", "best_step", "eval":
        assert resumed[field] == whole[field]
    assert record(resumed) == record(whole)


@pytest.mark.slow
def test_a_person_plays_against_a_run(display, cli):  # noqa: F811
    run = cli("train", "agent=random", "env=connect_four", *BRIEF, "--json")

    def discs():
        screen = np.array(ImageGrab.grab(xdisplay=display)) @ [1 << 16, 1 << 8, 1]
        return [round((screen == colour).sum() / 2100) for colour in MARKS]

    with playing(display, "--against", run["run_dir"], "--speed", "5") as (process, xdotool):
        xdotool("key", "4")
        soon(lambda: discs() == [1, 1])
        xdotool("getwindowfocus", "mousemove", "--window", "%1", "90", "90", "click", "1")
        soon(lambda: discs() == [2, 2])
        xdotool("key", "Escape")
        assert json.loads(process.communicate(timeout=60)[0])["episodes"] == 0


@pytest.mark.slow
def test_a_sweep_has_one_opponent_and_its_winners_preset_has_the_memory(cli):
    first = cli("train", "agent=random", "env=tictactoe", *BRIEF, "--json")
    words = ["agent=ppo", "env=tictactoe", "network=gru", "network.memory.size=4,8", "eval.opponent=latest"]
    sweep = cli("train", "-m", *words, *BRIEF, "eval.every=0", "sweep.jobs=1", "--json")
    opponents = {RunFolder(Path(run["run_dir"])).config()["eval"]["opponent"] for run in sweep["runs"]}
    assert opponents == {first["checkpoints"]["best"]}
    library = Library([Path(sweep["sweep_dir"]) / "conf"])
    assert compose(words[:2], library).setup.memory in (MemorySpec("gru", 4, ()), MemorySpec("gru", 8, ()))
