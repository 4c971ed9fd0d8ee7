"""Findings as users meet them: after a run, during one, and from `rlrun check`."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import rlrun
from rlrun.diagnosis.probes import PROBES
from rlrun.training import examination
from tests.commands import ROOT, mlflow_runs
from tests.diagnosis.cases import BRIEF, on

pytestmark = pytest.mark.slow
CUED = f"env=gym env.id=tests.outside:OffsetChoice-v0 {BRIEF}".split()


def kinds(result):
    return [each["kind"] for each in result["findings"]]


def test_a_finding_is_everywhere_that_the_score_is_and_its_advice_mends_the_run(cli):
    text = cli("train", *CUED, "agent=dqn", "agent.lr=1e-9", "train.steps=4000", "eval.every=0")
    checked = cli("check", "latest", "--json")
    stored = json.loads(Path(checked["run_dir"], "run.json").read_text())["result"]
    assert checked == rlrun.check("latest") == rlrun.check(Path(checked["run_dir"]))
    assert checked["findings"] == stored["findings"] and kinds(checked)[0] == "rate_too_small"
    assert 2 < (floor := checked["random_return"]) < 5

    (run,) = mlflow_runs(Path("outputs").resolve())
    assert run.data.metrics["final/random_return"] == floor
    report = cli("report", "--json")
    assert report["random_return"] == floor and report["findings"][0]["kind"] == "rate_too_small"
    page, description = Path("report.html").read_text(encoding="utf-8"), run.data.tags["mlflow.note.content"]
    for place in text, cli("check", "latest"), description, page, cli("report"):
        assert "is far too small" in place and "agent.lr=0.001" in place and f"{floor:.2f}"[:3] in place

    assert "rlrun resume" not in text
    mended = cli(*shlex.split(text.splitlines()[-1])[1:], "--json")
    assert mended["eval"]["return_mean"] == 10 and mended["findings"] == []


def test_a_grave_finding_is_shown_once_as_it_arises_and_changes_no_bit(cli, monkeypatch):
    words = "agent=dqn", *on("Pays", "env.options.pay=0 train.steps=2000 eval.every=0 eval.episodes=3")
    quiet = cli("train", *words, "--json")
    assert "At step" not in cli.stderr
    monkeypatch.setattr(examination, "FIRST_LOOK", 0)
    assert cli("train", *words, "--json")["weights_sha256"] == quiet["weights_sha256"]
    assert cli.stderr.count("No reward was earned") == 1 and "At step" in cli.stderr


@pytest.mark.parametrize(
    ("agent", "found"), [("Script", []), ("Blind", ["same_action", "no_better_than_random"])]
)
def test_only_an_agent_of_the_users_that_learns_has_findings(cli, tmp_path, agent, found):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "mine.yaml").write_text(f"_target_: tests.diagnosis.cases.{agent}")
    words = ["--config-dir", tmp_path, "agent=mine", *CUED, "train.steps=4000", "eval.every=0", "--json"]
    assert kinds(cli("train", *words)) == found
    assert kinds(cli("check", *words)) == ["probe_failed"] * bool(found)


def test_a_run_of_an_earlier_release_is_checked_by_its_curves(cli, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "formats" / "2" / "outputs.tar.xz", tmp_path / "old")
    runs = sorted(path.parent for path in tmp_path.glob("old/outputs/*/*/run.json"))
    results = [cli("check", run, "--json") for run in runs]
    assert len(results) > 10 and {each["random_return"] for each in results} == {None}
    assert "not stored" in cli("check", next(run for run in runs if run.parent.name == "runs"))


def test_before_training_it_says_what_it_saw_and_creates_nothing(cli):
    words = "agent=ppo", "env=gym", "env.id=benchmarks.plants:Tank-v0", "train.steps=50000"
    result = cli("check", *words, "--json")
    assert result["findings"] == result["probes"] == [] and not list(Path().iterdir())
    assert -3e6 < result["random_return"] < -1e6 and result["random_episodes"] == 100
    assert result["ranges"]["obs[0]"] == [101_325, 150_000] and result["ranges"]["reward"][0] == -24_675
    assert result["action_read_as"] == "1 number, from -1 to 1"
    assert result["env_steps_per_second"] > 0 and result["likely_seconds"] > 0


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (on("Pays"), "reward_ignores_action"),
        (on("Pays", "env.options.pay=0"), "no_reward"),
        ([*CUED, "train.steps=900"], "warm_up"),
        ([*CUED, "agent.lr=0.3"], "rate_too_large"),
        (["env=cue", "network=mlp"], "needs_memory"),
        (["agent=random", *on("Pays")], None),
        (["env=mountaincar_sparse"], None),  # random play earns nothing there, and the preset learns it
    ],
)
def test_before_training_it_finds(cli, words, kind):
    assert kinds(cli("check", *words, "--json")) == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("agent=sac env=cartpole", "cannot play"),
        ("agent.replay.capacity=1e12", "memory"),
        ("agent.lr=1,2", "several values"),
        ("nothing", "There is no run"),
        ("one two", "takes one RUN"),
    ],
)
def test_what_would_be_refused_is(cli, words, message):
    assert message in cli("check", *words.split(), status=2)


@pytest.mark.parametrize(
    ("agent", "fails"),
    [
        ("Sound", None),
        ("NeverEnds", "constant"),
        ("OutOfStep", "observation"),
        ("Backwards", "action"),
        ("Blind", "both"),
        ("Myopic", "delayed"),
    ],
)
def test_the_first_probe_that_an_agent_fails_is_named(cli, tmp_path, agent, fails):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "mine.yaml").write_text(f"_target_: tests.diagnosis.cases.{agent}")
    slow = ["agent.lr=1e-5"] * (agent == "Sound")  # which is no fault in its code
    result = cli("check", "--config-dir", tmp_path, "agent=mine", *CUED, *slow, "--json")
    assert [each["name"] for each in result["probes"] if each["outcome"] == "failed"] == [fails] * bool(fails)
    assert result["probes"][-1]["name"] == (fails or list(PROBES)[-1])
    assert [f"`{fails}`" in each["message"] for each in result["findings"]] == [True] * bool(fails)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("greedy_is_worse", "agent=ppo env=gym env.factory=benchmarks.slips:Turnstiles train.steps=10000"),
        ("ends_episodes", "agent=ppo env=gym env.factory=benchmarks.slips:Crane train.steps=20000"),
        ("needs_memory", "agent=ppo env=cartpole_no_velocity ~preset train.steps=20000"),
    ],
)
def test_a_planted_mistake_is_named_and_mended(cli, kind, words):
    first = rlrun.train(f"{words} {BRIEF} eval.every=0 eval.episodes=20")
    advice = " ".join(first["findings"][0]["overrides"])
    mended = rlrun.train(f"{words} {BRIEF} eval.every=0 eval.episodes=20 {advice}")
    assert kinds(first)[0] == kind and mended["eval"]["return_mean"] > first["eval"]["return_mean"]


def test_a_probe_that_could_not_run_is_no_pass(cli):
    Path("needy.py").write_text(
        "import rlrun\n\nclass Needy(rlrun.PPO):\n    def observe(self, obs, actions, step):\n"
        "        if self.setup.obs_space.shape == (4,):\n            step.metrics['cost']\n"
        "        super().observe(obs, actions, step)\n"
    )
    said = cli("check", "agent=ppo", "agent._target_=needy.Needy", "env=acrobot")
    assert "KeyError: 'cost'" in said and said.rstrip().endswith("so the agent is not checked.")
