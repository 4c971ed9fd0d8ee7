"""Secrets are in nothing that is uploaded, exported or printed."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

import rlrun
from rlrun.config.layers import changed
from rlrun.runs.folder import RunFolder
from rlrun.training.building.compose import compose
from tests.commands import finish, spawn
from tests.safety.cases import HERE, on

SECRET = "s3cr3t-Kx9"
VARIABLE, TYPED = f"v-{SECRET}", f"t-{SECRET}"
LOGIN = "env.options.login=${oc.env:TOKEN}"
EVERY_WAY = [
    LOGIN,
    "env.options.inside='wss://me:${oc.env:TOKEN}@plant/feed'",
    "env.options.by_way_of=${env.options.login}",
    "env.options.decoded='${oc.decode:${oc.env:TOKEN}}'",
    f"env.options.url='postgresql://me:{TYPED}@plant/db'",
    f"env.options.query='https://plant/api?user=me&api_key={TYPED}'",
    f"env.options.password={TYPED}",
    f"env.wrappers=[{{_target_:{HERE}.LockedView,login:${{oc.env:TOKEN}}}}]",
    f"callbacks=[{{_target_:{HERE}.Notifies,login:${{oc.env:TOKEN}},hook:'https://me:{TYPED}@chat/hook'}}]",
    f"eval.held_out=[{{options.size:2,options.level:${{oc.env:TOKEN}},options.other:'ftp://me:{TYPED}@x'}}]",
]


@pytest.fixture(autouse=True)
def planted(monkeypatch):
    monkeypatch.setenv("TOKEN", VARIABLE)
    monkeypatch.setenv("RIGHT_SECRET", SECRET)


@pytest.mark.slow
def test_a_secret_planted_in_every_way_is_in_no_output_and_no_file_but_the_two_that_a_resume_needs(tmp_path):
    def run(*words, status=0):
        printed.extend(finish(spawn(*words, cwd=tmp_path), status))

    (tmp_path / "conf" / "env").mkdir(parents=True)
    in_a_file = f"defaults: [gym, _self_]\noptions: {{filed: 'ftp://me:{TYPED}@x', key: '${{oc.env:TOKEN}}'}}"
    (tmp_path / "conf" / "env" / "gym.yaml").write_text(in_a_file)
    words, printed = ["train", "-cd", "conf", *on("Locked", "dqn"), "agent.warmup_steps=50", *EVERY_WAY], []
    for flags in ["--cfg", "job"], ["--cfg", "all"], ["--info"], []:
        run(*words, *flags)
    run("resume", "latest", "--allow-import", "train.steps=600", "--json")
    run("rerun", "latest", "--allow-import", "seed=1", "train.init_from=latest")
    run("eval", "latest", "--allow-import")
    run("export", "latest", "--allow-import", "--onnx", "policy.onnx", "--register", "mine", "--json")
    run(*words, "env.options.fails=true", status=1)
    run(*words, "env.mask=nonsense", "env.options.size.inner=1", status=2)
    hosts = f"env.options.host='ftp://me:{TYPED}@a','ftp://me:{TYPED}@b'"
    run(*words, "-m", hosts, "env.options.fails=false,true", status=1)
    run("resume", "latest", "--allow-import", "--json", status=1)
    run(
        *words, "-m", "sweep=pbt", "sweep.population=2", "sweep.generations=2", "agent.lr=interval(1e-4,1e-2)"
    )
    run("report", "--json", *(f"--out=report.{kind}" for kind in ("html", "md", "tex", "pdf")))
    run("list", "runs")
    table = rlrun.results(tmp_path / "outputs")
    assert set(table["env.options.login"]) == {"${oc.env:TOKEN}"} and set(table["status"]) > {"finished"}
    assert [text for text in [*printed, table.to_csv()] if SECRET in text] == []

    shutil.rmtree(tmp_path / "conf")
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert [path for path in files if VARIABLE.encode() in files[path]] == []
    holders = [path for path in files if SECRET.encode() in files[path]]
    places = {(*path.relative_to(tmp_path).parts[:2], path.name) for path in holders}
    assert places == {("outputs", "runs", "config.yaml"), ("outputs", "sweeps", "plan.json")}
    assert {path.stat().st_mode & 0o077 for path in holders} == {0}


@pytest.mark.slow
def test_a_reference_is_looked_up_each_time_and_only_with_leave(cli, monkeypatch):
    run = RunFolder(Path(cli("train", *on("Locked"), *EVERY_WAY, "--json")["run_dir"]))
    assert run.config()["env"]["options"]["inside"] == "wss://me:${oc.env:TOKEN}@plant/feed"
    monkeypatch.setenv("TOKEN", "v-renewed")
    with pytest.raises(AssertionError, match="access denied"):
        rlrun.evaluate(run.path, allow_import=True)
    monkeypatch.setenv("TOKEN", f"renewed-{SECRET}")
    cli("resume", "latest", "--allow-import", "train.steps=600")
    monkeypatch.delenv("TOKEN")
    assert "'TOKEN' not found" in cli("eval", "latest", "--allow-import", status=2)


@pytest.mark.parametrize("key", ["env.options.first", "env.id", "agent.loss", "network.activation"])
def test_a_strangers_reference_reads_no_variable(cli, key):
    run = RunFolder(
        Path(
            cli(
                "train",
                "env=cartpole",
                "train.steps=0",
                "eval.episodes=1",
                "tracking.video_frames=0",
                "--json",
            )["run_dir"]
        )
    )
    run.write_config(changed(run.config(), {key: "${oc.env:TOKEN}"}))
    said = cli("rerun", "latest", status=2)
    assert "--allow-import" in said and SECRET not in said


@pytest.mark.slow
@pytest.mark.parametrize("spelling", ["${oc.env:TOKEN}", "${oc.${tracking.note}:TOKEN}"])
def test_a_strangers_sweep_reads_no_variable(cli, spelling):
    words = ["env=catcher", "agent=random", "train.steps=0", "eval.episodes=1", "tracking.note=env"]
    cli("train", "-m", *words, f"name='{spelling}'", "tracking.video_frames=0")
    said = cli("resume", "latest", status=2)
    assert "reads your environment variable TOKEN" in said and "--allow-import" in said
    cli("resume", "latest", "--allow-import")


def test_only_text_for_outside_code_is_kept_as_a_reference(monkeypatch):
    monkeypatch.setenv("NUMBER", "90")
    monkeypatch.setenv("WORD", "huber")
    ours = compose(["train.steps=${oc.env:NUMBER}", "agent.loss=${oc.env:WORD}"]).values
    assert (ours["train"]["steps"], ours["agent"]["loss"]) == (90, "huber")
    options = {"pay": "'${oc.decode:${oc.env:NUMBER}}'", "on": "'${oc.decode:${oc.env:UNSET,true}}'"}
    options |= {"pin": "${oc.env:NUMBER}", "mode": "${oc.env:UNSET,fast}", "literal": r"'\${oc.env:WORD}'"}
    config = compose([*on("Pays"), *(f"env.options.{key}={text}" for key, text in options.items())])
    assert config.env.options == {
        "pay": 90,
        "on": True,
        "pin": "90",
        "mode": "fast",
        "literal": "${oc.env:WORD}",
    }
    stored = config.values["env"]["options"]
    assert (stored["pay"], stored["on"], stored["pin"]) == (90, True, "${oc.env:NUMBER}")


def test_a_checkpoint_taken_elsewhere_asks_for_its_password(cli):
    url = f"env.options.url='ftp://me:{TYPED}@plant'"
    trained = cli("train", *on("Locked"), url, "--json")
    assert cli("eval", trained["checkpoints"]["best"], "--allow-import", "--json") == trained["eval"]
    alone = shutil.copy(trained["checkpoints"]["best"], "alone.safetensors")
    for command in "eval", "rerun":
        assert "Give it again, as env.options.url=" in cli(command, alone, "--allow-import", status=2)
    assert cli("eval", alone, "--allow-import", url, "--json") == trained["eval"]
    assert rlrun.load_policy(alone)([0.1, 0.9, 0.1]) in range(3)


def test_a_config_without_a_password_can_be_read_by_others_as_before(cli):
    config = Path(cli("train", *on("Locked"), LOGIN, "--json")["run_dir"], "config.yaml")
    Path("any").touch()
    assert config.stat().st_mode == os.stat("any").st_mode  # noqa: PTH116
    assert yaml.safe_load(cli("train", *on("Locked"), f"env.options.password={TYPED}", "--cfg", "job"))


def test_a_sweep_over_passwords_is_refused(cli):
    for values in f"password={TYPED},other", f"url='ftp://me:{TYPED}@x','ftp://me:other@x'":
        said = cli("train", "-m", *on("Pays"), f"env.options.{values}", status=2)
        assert "differ only in a password" in said and SECRET not in said
