"""The example of docs/own-game.md, used from a user's own folder."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.envs.test_video import decoded

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_game"


@pytest.mark.slow
def test_the_example_is_trained_evaluated_and_filmed(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "mine")

    def rlrun(line):
        command = [sys.executable, "-m", "rlrun", *line.split(), "--json"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    trained = rlrun("train env=dodge --config-dir conf train.steps=50000 eval.episodes=10")
    assert trained.returncode == 0, trained.stderr
    score = json.loads(trained.stdout)["eval"]
    assert score["return_mean"] > 15  # 21 rocks fall within the time limit

    refused = rlrun("eval latest")
    assert refused.returncode == 2 and "--allow-import" in refused.stderr

    assert json.loads(rlrun("eval latest --allow-import --video dodge.gif").stdout) == score
    film = decoded(folder / "dodge.gif")
    assert len(film) > 200 and film[0, -1, 256].tolist() == [0x60, 0xE0, 0x80]  # the player, in the middle
