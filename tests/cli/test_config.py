"""Which value wins, and users' own YAML files."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from benchmarks.results.cases import words_for
from rlrun.agents.base import Agent
from rlrun.config.layers import merge
from rlrun.config.library import Library
from rlrun.config.parsing import parse
from rlrun.config.user_files import BUILT_IN
from rlrun.errors import UserError
from rlrun.importing import import_class
from rlrun.training.building.compose import compose
from rlrun.training.building.engines import cores
from rlrun.training.building.presets import find_preset


def values(line="", folder=None):
    return compose(line.split(), Library([folder] if folder else [])).values


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def test_a_preset_applies_by_itself_and_can_be_dropped():
    tuned, plain = values(), values("~preset")
    assert (tuned["preset"], tuned["agent"]["gamma"]) == ("dqn_flappybird", 0.97)
    assert (plain["preset"], plain["agent"]["gamma"]) == (None, 0.99)
    assert values("preset=null") == plain


def test_what_is_typed_wins_over_a_preset(tmp_path):
    preset = (
        "agent: {lr: 0.5}\nnetwork: {hidden: [7]}\nschedule: {lr: {shape: constant}, epsilon: {start: 0.4}}\n"
    )
    write(tmp_path / "preset" / "dqn_flappybird.yaml", preset)
    assert values("", tmp_path)["agent"]["lr"] == 0.5
    assert values("agent.lr=1e-5", tmp_path)["agent"]["lr"] == 1e-5
    curves = values("schedule=cosine", tmp_path)["schedule"]
    assert (curves["lr"]["shape"], curves["epsilon"]["shape"], curves["epsilon"]["start"]) == (
        "cosine",
        "cosine",
        0.4,
    )
    assert values("schedule=cosine schedule.lr.shape=linear", tmp_path)["schedule"]["lr"]["shape"] == "linear"
    assert values("network=linear", tmp_path)["network"]["hidden"] == []
    assert values("network=mlp", tmp_path)["network"]["hidden"] == [7]  # the network that the preset tunes


def test_a_preset_can_name_an_exploration_rule_and_says_nothing_of_another(tmp_path):
    write(tmp_path / "preset" / "dqn_chain.yaml", "explore: {name: evalue, gamma: 0.5, weight: 3}")
    for typed in "", "explore=evalue":
        tuned = values(f"env=chain {typed} explore.weight=4", tmp_path)["explore"]
        assert (tuned["name"], tuned["use"], tuned["gamma"], tuned["weight"]) == ("evalue", "action", 0.5, 4)
    other = values("env=chain explore=ucb2", tmp_path)["explore"]
    assert (other["name"], other["weight"]) == ("ucb2", 1)


def test_an_epsilon_that_is_typed_takes_effect_beside_any_rule():
    ucb = "env=chain explore=ucb2"
    assert not values(ucb)["explore"]["with_epsilon"]
    assert values(f"{ucb} schedule.epsilon.end=0.1")["explore"]["with_epsilon"]
    with pytest.raises(UserError, match=r"no effect.*explore\.with_epsilon=true"):
        values(f"{ucb} schedule.epsilon.end=0.1 explore.with_epsilon=false")


def test_presets_go_by_observation_and_by_id(tmp_path):
    for name in "dqn_flappybird_pixels", "dqn_cartpole", "dqn_gym_FrozenLake-v1":
        write(tmp_path / "preset" / f"{name}.yaml", "agent: {lr: 0.5}")
    pixels = values("env.obs=pixels", tmp_path)
    assert (pixels["preset"], pixels["network"]["name"], pixels["agent"]["engine"]) == (
        "dqn_flappybird_pixels",
        "cnn",
        "torch",
    )
    assert values("env=gym env.id=CartPole-v1", tmp_path)["preset"] == "dqn_cartpole"
    assert values("env=gym env.id=FrozenLake-v1", tmp_path)["preset"] == "dqn_gym_FrozenLake-v1"
    assert values("env=cartpole env.id=FrozenLake8x8-v1", tmp_path)["preset"] is None


def test_the_stored_config_holds_what_was_really_used():
    stored = values("train.steps=1e6 env.frame_skip=4")
    assert stored["train"]["steps"] == 1_000_000 and isinstance(stored["train"]["steps"], int)
    assert (stored["agent"]["engine"], stored["device"], stored["threads"]) == (
        "compiled",
        "cpu",
        min(cores(), 4),
    )
    assert stored["env"]["max_episode_steps"] == 10_000


@pytest.mark.parametrize("text", ["a b", "a=b,c", "résultats (2)", "it's", "007", "1e5", "true"])
def test_paths_and_names_stay_text(text):
    stored = compose([f"output_dir={text}", f"name={text}"]).values
    assert stored["output_dir"] == stored["name"] == text


MINE = "# Mine.\ndefaults: [dqn, _self_]\nlr: 1e-4\n"


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("mine.yaml", MINE),
        ("mine.yml", MINE),
        ("mine.yaml", MINE.encode("utf-8-sig")),
        ("mine.yaml", MINE.replace("\n", "  \r\n\r\n")),
        ("mine.yaml", "---\ndefaults:\n- dqn\nlr: '0.0001'\nreplay.capacity: 100_000"),
    ],
)
def test_a_users_file_as_editors_save_it(tmp_path, name, saved):
    write(tmp_path / "agent" / name, saved)
    typed = values(
        "agent.lr=1e-4 agent.replay.capacity=100000" if "100_000" in str(saved) else "agent.lr=1e-4"
    )
    assert values("agent=mine", tmp_path)["agent"] == typed["agent"] | {"name": "mine"}


BASE = "defaults: [dqn, _self_]\n"


@pytest.mark.parametrize(
    ("saved", "line", "cause"),
    [
        (BASE + "replay:\n\tcapacity: 5\n", 3, "cannot start any token"),
        (BASE + "lr: 1\nlr: 2\n", 3, "duplicate key lr"),
        (BASE + "lr:0.1\ngamma: 0.9\n", 2, "expected ':'"),
        (BASE + "\nlrr: 1\n", 3, "Did you mean agent.lr"),
        (BASE + "lr: 0,1\n", 2, "valid number"),
        (BASE + "replay:\n  capacity: 1,000\n", 3, "valid integer"),
        (BASE + "replay:\n\u00a0\u00a0capacity: 5\n", 3, "no-break space"),
        (BASE + "lr: ${rate}\n", 2, "'rate' not found"),
        (BASE + "lr: ${rate\n", 2, "rate"),
        ("# Mine.\ndefaults: [dqm, _self_]\n", 2, "dqm"),
        (BASE + "batch_size: 0100\n", 2, "base 8"),
        (BASE + "replay: {capacity: 5}\nreplay.capacity: 6\n", 3, "duplicate key replay.capacity"),
        ("defaults:\n- dqn\n-\n", 1, "empty item"),
        ("lr: 1\n", 1, "_target_"),
        ("lr = 1\n", 1, "key: value"),
        (MINE.encode("utf-16"), 1, "UTF-8"),
        ((BASE + "# é\n").encode("cp1252"), 2, "UTF-8"),
    ],
)
def test_a_faulty_file_is_named_with_its_line(cli, tmp_path, saved, line, cause):
    write(tmp_path / "agent" / "mine.yaml", saved)
    said = cli("train", "agent=mine", "--config-dir", tmp_path, status=2)
    assert re.search(rf"mine\.yaml, line {line}\b.*{re.escape(cause)}", said)


def test_a_typed_value_is_not_blamed_on_a_file(tmp_path):
    write(tmp_path / "agent" / "mine.yaml", MINE)
    with pytest.raises(UserError, match=r"^agent\.lr=-1"):
        values("agent=mine agent.lr=-1", tmp_path)


def test_a_file_named_like_a_built_in_one_wins_and_can_build_on_it(tmp_path):
    write(tmp_path / "network" / "mlp.yaml", "hidden: [5]")
    write(tmp_path / "agent" / "dqn.yaml", BASE + "loss: huber")
    stored = values("", tmp_path)
    assert stored["network"] == values("network.hidden=[5]")["network"]
    assert stored["agent"] == values("agent.loss=huber")["agent"]


def test_a_run_says_where_a_users_file_overrules_a_chosen_schedule(tmp_path):
    write(tmp_path / "mine.yaml", "defaults: [config, _self_]\nschedule.lr.shape: linear")
    config = compose(["schedule=cosine"], Library([tmp_path], "mine"))
    assert (config.run.schedule.lr.shape, config.run.schedule.epsilon.shape) == ("linear", "cosine")
    (note,) = config.notes
    assert "mine.yaml, line 2: schedule.lr.shape=linear wins over cosine" in note


@pytest.mark.parametrize("preset", [None, "dqn_snake"])
def test_a_primary_config_can_name_its_preset(tmp_path, preset):
    write(tmp_path / "mine.yaml", yaml.safe_dump({"defaults": ["config", "_self_"], "preset": preset}))
    assert compose([], Library([tmp_path], "mine")).values == values(f"preset={preset or 'null'}")


def test_a_users_own_group(tmp_path):
    experiment = "# @package _global_\ndefaults:\n  - override /env: catcher\nseed: 7\n".encode("utf-8-sig")
    write(tmp_path / "experiment" / "mine.yaml", experiment)
    stored = values("+experiment=mine", tmp_path)
    assert (stored["env"]["name"], stored["seed"], stored["preset"]) == ("catcher", 7, "dqn_catcher")


EXTRAS = ("lunarlander", "atari", "retro", "doom", "mario")


@pytest.mark.slow
@pytest.mark.parametrize("preset", Library().options("preset"))
def test_every_preset_is_taken_by_its_pair(preset):
    words = words_for(preset)
    env = words[1].partition("=")[2]
    if env in EXTRAS or preset.endswith("_original"):  # found by name, without starting the environment
        library = Library()
        layers = library.draft(words[:2]).layers
        assert words[2:] or find_preset(merge(layers).values, layers, library) == preset
        chosen = merge([*layers, *library.choice("preset", preset)]).values
        assert parse(
            import_class(chosen["agent"].pop("_target_"), "agent", Agent).Settings,
            {key: value for key, value in chosen["agent"].items() if key != "name"},
        )
        return
    if "_gym_" in preset:
        pytest.importorskip("Box2D" if env == "gym" else env)
    assert compose([*words, "device=cpu"]).run.preset == preset


def test_every_key_has_a_line_of_help():
    files = [
        path for path in BUILT_IN.rglob("*.yaml") if path.parent.name not in ("preset", "kind", "schedule")
    ]
    lines = [line for path in files for line in path.read_text(encoding="utf-8").splitlines()]
    settings = [match for line in lines if (match := re.match(r"\s*(\w+): +[^#\s][^#]*(#.*)?", line))]
    helped = {match[1] for match in settings if match[2]}
    assert {match[1] for match in settings} - helped <= {
        "defaults",
        "_target_",
        "solved",
        "ticket",
        "output_subdir",
        "chdir",
    }


def test_hydras_flags(cli):
    assert yaml.safe_load(cli("train", "agent.lr=0.25", "--cfg", "job", "seed=3"))["agent"]["lr"] == 0.25
    assert yaml.safe_load(cli("train", "--cfg", "job", "-p", "agent.replay"))["capacity"] == 2_000_000
    assert yaml.safe_load(cli("train", "--cfg", "hydra"))["hydra"]["job"]["name"] == "rlrun"
    assert "preset/dqn_flappybird" in cli("train", "--info", "defaults")


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("rlrun tr", "train"),
        ("rlrun train env=flappyb", "env=flappybird"),
        ("rlrun train env=_", ""),
        ("rlrun train -m agent=dqn,pp", "agent=dqn,ppo"),
        ("rlrun train agent.ga", "agent.gamma="),
        ("rlrun train agent=ppo agent.ga", "agent.gae_lambda= agent.gamma="),
        ("rlrun train --config-dir mine agent=mi", "agent=mine"),
        ("rlrun train sched", "schedule. schedule="),
        ("rlrun train agent=nobody agent.", ""),
        ("rlrun eval la", "latest"),
        ("rlrun eval latest --vi", "--video --video-frames"),
        ("rlrun eval latest --checkpoint ", "best last"),
        ("rlrun list r", "runs"),
    ],
)
def test_completion(cli, monkeypatch, tmp_path, line, offers):
    write(tmp_path / "mine" / "agent" / "mine.yaml", MINE)
    monkeypatch.setenv("COMP_LINE", line)
    assert cli("-sc", "query=bash").strip() == offers


def test_completion_through_bash():
    script = 'eval "$(rlrun -sc install=bash)"; COMP_LINE="rlrun train env=sn" COMP_POINT=18 COMP_CWORD=2 '
    script += '$(complete -p rlrun | grep -o "hydra[a-z_]*"); echo "${COMPREPLY[@]}"'
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | path)
    assert done.stdout == "env=snake\n", done.stderr


@pytest.mark.slow
def test_list_says_which_go_together(cli):
    envs = {env["name"]: env for env in cli("list", "--json")["envs"]}
    assert "sac" in envs["pendulum"]["agents"] and "dqn" not in envs["pendulum"]["agents"]
    assert "dqn" in envs["flappybird"]["agents"] and "_game" not in envs
    assert "cosine" in cli("list", "schedules")
