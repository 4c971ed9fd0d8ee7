"""A start, an opponent or `latest` is looked up once, and then means those weights."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from rlrun.runs.folder import RunFolder
from tests.commands import finish, run_json, spawn
from tests.safety.cases import HERE, on

DQN = [*on("Pick", "dqn"), "agent.warmup_steps=50"]
GAME = "agent=dqn env=tictactoe env.num_envs=2 agent.warmup_steps=50 train.steps=400 eval.every=0"
GAME = [*GAME.split(), "eval.episodes=30", "selfplay.snapshot_every=0", "tracking.video_frames=0"]


def further(run, steps=2000):
    return ["resume", run["run_dir"], "--allow-import", f"train.steps={steps}", "--json"]


def as_before_format_3(path):
    info = RunFolder(path := Path(path)).info()
    shutil.rmtree(path / "kept", ignore_errors=True)
    old = {key: info[key] for key in info.keys() - {"kept", "task"}} | {"format": 2}
    (path / "run.json").write_text(json.dumps(old))
    if (plan := path / "plan.json").exists():
        values = json.loads(plan.read_text())
        plan.write_text(
            json.dumps({key: values[key] for key in values.keys() - {"tasks", "task_of", "passwords"}})
        )


@pytest.mark.slow
@pytest.mark.parametrize("start", ["latest", "last.safetensors", "step-000000000400.safetensors"])
def test_a_child_is_repeated_whatever_becomes_of_its_parent(cli, start):
    parent = cli("train", *DQN, "--json")
    name = start if start == "latest" else Path(parent["run_dir"], "checkpoints", start)
    child = cli("train", *DQN, f"train.init_from={name}", "seed=1", "--json")
    cli(*further(parent))
    again = cli("rerun", child["run_dir"], "--allow-import", "--json")
    typed = f"train.init_from={parent['checkpoints']['best']}"
    assert (
        cli("rerun", child["run_dir"], "--allow-import", typed, "--json")["weights_sha256"]
        != child["weights_sha256"]
    )
    shutil.rmtree(parent["run_dir"])
    command = RunFolder(Path(child["run_dir"])).info()["command"][1:]
    repeats = [
        again,
        cli(*command, "--json"),
        cli("rerun", again["checkpoints"]["last"], "--allow-import", "--json"),
    ]
    assert {each["weights_sha256"] for each in repeats} == {child["weights_sha256"]}


@pytest.mark.slow
def test_a_child_that_died_before_its_first_save_resumes_from_the_same_start(cli):
    parent = cli("train", *DQN, "--json")
    child = cli("train", *DQN, "train.init_from=latest", "seed=1", "--json")
    cli(*further(parent))
    (folder := RunFolder(Path(child["run_dir"]))).update_info(status="killed", result=None)
    folder.resume_state.unlink()
    shutil.rmtree(folder.checkpoints)
    assert cli("resume", folder.path, "--allow-import", "--json")["weights_sha256"] == child["weights_sha256"]


@pytest.mark.slow
def test_a_rerun_that_cannot_have_its_start_is_refused(cli):
    parent = cli("train", *DQN, "--json")
    child = cli("train", *DQN, f"train.init_from={parent['checkpoints']['last']}", "seed=1", "--json")
    alone = shutil.copy(child["checkpoints"]["best"], "alone.safetensors")
    assert "train.init_from=RUN" in cli("rerun", alone, "--allow-import", status=2)
    as_before_format_3(child["run_dir"])
    cli(*further(parent, 440))  # `last` has changed, and a numbered checkpoint still has those weights
    assert (
        cli("rerun", child["run_dir"], "--allow-import", "--json")["weights_sha256"]
        == child["weights_sha256"]
    )
    cli(*further(parent))
    assert "those weights are gone" in cli("rerun", child["run_dir"], "--allow-import", status=2)


@pytest.mark.slow
def test_an_opponent_that_is_typed_is_the_file_as_it_is_now(cli):
    rival = cli("train", *GAME, "--json")
    opponent = f"eval.opponent={rival['checkpoints']['last']}"
    run = cli("train", *GAME, "seed=1", opponent, "eval.random_opening=2", "--json")
    cli(*further(rival, 20000))
    elsewhere = shutil.copy(rival["checkpoints"]["last"], "rival.safetensors")
    stored, typed, copied = (
        cli("eval", run["run_dir"], *words, "--json")["returns"]
        for words in ([], [opponent], [f"eval.opponent={elsewhere}"])
    )
    assert run["eval"]["returns"] == stored != typed == copied
    assert cli("rerun", run["run_dir"], "--json")["eval"] == run["eval"]


@pytest.mark.slow
def test_latest_among_a_sweeps_values_is_the_run_before_it(cli):
    rival = cli("train", *GAME, "--json")
    sweep = cli("train", "-m", *GAME, "eval.opponent=latest,random", "sweep.jobs=1", "--json")
    assert [run["eval"]["opponent"] for run in sweep["runs"]] == [rival["checkpoints"]["best"], "random"]
    assert list(sweep["best_by_environment"]) == ["eval.opponent=latest", "eval.opponent=random"]
    assert len(cli("report", sweep["sweep_dir"], "--json")["environments"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [pytest.param(False, marks=pytest.mark.long), True])
def test_all_jobs_of_a_stopped_sweep_start_from_the_same_weights(tmp_path, is_old):
    parent = run_json("train", *DQN, cwd=tmp_path)
    start = Path(parent["run_dir"], "checkpoints", "step-000000000400.safetensors")
    words = [*DQN, "train.steps=0", "seed=0,1,2", "sweep.jobs=1", f"callbacks=[{HERE}.Interrupts]"]
    (tmp_path / "interrupt").touch()
    finish(
        spawn("train", "-m", *words, f"train.init_from={start if is_old else 'latest'}", cwd=tmp_path), 143
    )
    (sweep,) = tmp_path.glob("outputs/sweeps/*")
    jobs = list(tmp_path.glob(f"outputs/runs/{sweep.name}-*"))
    assert len(jobs) < 3
    for path in [sweep, *jobs] if is_old else ():
        as_before_format_3(path)
    run_json(*further(parent, 440 if is_old else 2000), cwd=tmp_path)
    result = run_json("resume", sweep, "--allow-import", cwd=tmp_path)
    assert len({run["weights_sha256"] for run in result["runs"]}) == 1
    assert [row["seeds"] for row in run_json("report", sweep, cwd=tmp_path)["ranking"]] == [3]
    shutil.rmtree(parent["run_dir"])
    repeated = run_json(*shlex.split(result["best"]["command"])[1:], cwd=tmp_path)
    assert repeated["weights_sha256"] == result["runs"][0]["weights_sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, pytest.param(True, marks=pytest.mark.long)])
def test_clean_leaves_the_starts_of_waiting_jobs(tmp_path, is_old):
    parent = run_json("train", *DQN, cwd=tmp_path)
    starts = ",".join(f"'{path}'" for path in sorted(Path(parent["run_dir"]).glob("checkpoints/step-*")))
    words = [
        *DQN,
        "train.steps=0",
        "sweep.jobs=1",
        f"callbacks=[{HERE}.Interrupts]",
        f"train.init_from={starts}",
    ]
    (tmp_path / "interrupt").touch()
    finish(spawn("train", "-m", *words, cwd=tmp_path), 143)
    (sweep,) = tmp_path.glob("outputs/sweeps/*")
    for path in [sweep, *tmp_path.glob(f"outputs/runs/{sweep.name}-*")] if is_old else ():
        as_before_format_3(path)
    assert run_json("clean", "--yes", cwd=tmp_path)["bytes"]
    result = run_json("resume", "latest", "--allow-import", cwd=tmp_path)
    assert len({run["weights_sha256"] for run in result["runs"]}) == 3
