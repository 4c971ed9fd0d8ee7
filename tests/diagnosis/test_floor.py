"""Random play beside each score."""

from pathlib import Path

import pytest

import rlrun
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from rlrun.training.floor import measure_floor
from rlrun.training.stop import StopRequest
from rlrun.wording import number, with_spread
from tests.diagnosis import cases
from tests.diagnosis.cases import on


@pytest.fixture
def tally(tmp_path, monkeypatch):
    """Gives the steps that Tallied has taken since it was last asked."""
    monkeypatch.setenv("TALLY", str(path := tmp_path / "tally"))

    def taken():
        size = path.stat().st_size
        path.write_bytes(b"")
        return size

    return taken


def test_it_keeps_to_its_steps_or_three_episodes(tally):
    config = compose(["agent=dqn", *on("Tallied")])
    tally()
    for most in range(0, 700, 23):
        floor, taken = measure_floor(config, most, StopRequest())[0], tally()
        assert floor.episodes == 3 if taken > most else 0.5 * most <= taken <= most
        assert floor.episodes >= 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", ["env=pendulum env.max_episode_steps=9", "env=tictactoe", "env=rideshare", "env=gridworld"]
)
def test_it_is_what_the_random_agent_scores_on_the_same_episodes(words):
    floor = measure_floor(compose(["agent=ppo", "~preset", *words.split()]), 300, StopRequest())[0]
    config = compose(["agent=random", "~preset", *words.split(), f"eval.episodes={floor.episodes}"])
    assert floor.episodes > 3
    assert floor.return_mean == pytest.approx(evaluate(config.new_policy(), config)["return_mean"], rel=1e-5)


@pytest.mark.slow
def test_a_small_return_keeps_its_digits_and_the_tasks_own_limit_is_no_fault(cli):
    assert (number(0.0004), number(-3e-7), number(1234.567)) == ("0.0004", "-3e-07", "1,234.57")
    assert with_spread(0.1, 2.8e-17) == "0.1 ± 0.00"
    text = cli("train", "agent=random", *on("Pays", "env.options.pay=4e-5 train.steps=0 eval.episodes=4"))
    assert "0.0004 ± 0.00 over 4 episodes\nRandom   0.0004 over 4 episodes" in text
    assert " 0.0004" in cli("list", "runs") and "0.0004" in cli("eval", "latest", "--allow-import")
    other = "eval", "latest", "env=gym", "eval.fallback_cap=30"
    assert " over 4 episodes\n" in cli(*other, "env.factory=tests.diagnosis.cases:Timed")
    assert "4 had not ended at eval.fallback_cap" in cli(*other, "env.factory=tests.diagnosis.cases:Endless")


def test_a_run_keeps_its_score_where_random_play_breaks_the_environment(cli, monkeypatch):
    class Arm(rlrun.Callback):
        def on_start(self, run):
            monkeypatch.setattr(cases.Fragile, "is_armed", True)

    words = on("Fragile", "agent=controller agent.function=tests.diagnosis.cases:follow train.steps=20")
    result = rlrun.train(words, callbacks=[Arm()])
    assert (result["eval"]["return_mean"], result["random_return"]) == (10, None)


@pytest.mark.slow
def test_a_sweep_measures_it_once_for_each_task(cli):
    words = on("Pays", "agent=dqn,ppo env.options.pay=1,2 seed=0,1 train.steps=3000 eval.episodes=5")
    result = cli("train", "-m", *words, "--json")
    assert len(list(Path(result["sweep_dir"]).glob("jobs/floor-*.json"))) == 2
    floors = {
        (run["eval"]["return_mean"], run["random_return"], run["random_episodes"]) for run in result["runs"]
    }
    assert floors == {(10, 10, 5), (20, 20, 5)}
    kinds = [(each["environment"], each["kind"]) for each in result["findings"]]
    assert kinds == [
        (f"env.options.pay={pay}", kind) for pay in (1, 2) for kind in ("all_tie", "none_beats_random")
    ]

    checked = cli("check", "latest", "--json")
    assert checked["findings"] == result["findings"] and len(checked["settings"]) == 4
    assert {each["findings"][0]["kind"] for each in checked["settings"]} == {"reward_ignores_action"}
    assert "On 2 of 2 seeds: Every episode returned 20" in cli("check", "latest")
    summary = cli("resume", "latest", "--allow-import")
    assert "none, because all settings tie" in summary and "reward ignores action (8)" in summary
    page = Path(result["sweep_dir"], "report.html").read_text(encoding="utf-8")
    assert "none has won" in page and "No winner" in page and "Winner of" not in page
