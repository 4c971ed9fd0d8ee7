"""An old config is read as one of today's, with its behaviour written out."""

import copy
import tarfile
from pathlib import Path

import pytest
import yaml

from rlrun.config.layers import flattened
from rlrun.runs.migrations import migrated_config
from rlrun.training.building.check import check
from rlrun.training.building.compose import compose


def stored_configs(format):
    with tarfile.open(Path(__file__).parent / format / "outputs.tar.xz") as files:
        return [
            yaml.load(files.extractfile(member), yaml.CSafeLoader)
            for member in files
            if member.name.startswith("outputs/runs/") and member.name.endswith("/config.yaml")
        ]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["1", "1-more", "2", "2-masks"])
def test_a_migrated_config_leaves_nothing_to_a_default(format):
    for stored in stored_configs(format):
        before, migrated = copy.deepcopy(stored), migrated_config(stored)
        assert stored == before and migrated_config(migrated) == migrated
        assert flattened(check(migrated).values).keys() == flattened(migrated).keys()


def test_format_1_is_written_into_ordinary_keys():
    by_class = {
        values[group]["_target_"]: values
        for values in map(migrated_config, stored_configs("1-more"))
        for group in ("env", "agent")
    }
    gym, zoo = (by_class[f"rlrun.envs.{name}"] for name in ("gym.spec.GymSpec", "zoo.spec.PettingZooSpec"))
    assert (gym["env"]["act_as"], gym["env"]["mask"], gym["auto_defaults"]) == ("flat", "off", False)
    for env in gym["env"], zoo["env"]:
        assert (env["read_as"], env["rounding"], env["precision"]) == ("flat", "truncate", "float32")
        assert env["infinite_from"] > 3.5e38 and not env["scale_actions"]
    assert zoo["env"]["grey"] and zoo["schedule"]["entropy"]["shape"] == "constant"
    assert by_class["rlrun.agents.td3.TD3"]["agent"]["overlap"] is False
    assert by_class["tests.formats.own.Averaging"]["agent"].keys() == {"name", "_target_", "lr"}


def test_format_2s_one_key_for_format_1_is_written_out_too():
    def migrated(**keys):
        return migrated_config({"env": {"_target_": "rlrun.envs.gym.GymSpec", "mask": "auto"} | keys})["env"]

    usual, old = migrated(legacy=False), migrated(legacy=True, read_as="grid", id="MinAtar/Breakout-v1")
    keys = "read_as", "act_as", "rounding", "mask", "compiled"
    assert [usual[key] for key in keys] == ["auto", "auto", "nearest", "auto", True]
    assert [old[key] for key in keys] == ["flat", "flat", "truncate", "off", False]
    assert usual["infinite_from"] == 1e9 and "legacy" not in usual | old


def test_a_users_subclass_gets_its_parents_keys_without_being_imported():
    stored = next(values for values in stored_configs("1-more") if values["agent"]["name"] == "ppo")
    ours = migrated_config(stored)
    for group in "agent", "env":
        stored[group]["_target_"] = ours[group]["_target_"] = "nowhere.Mine"
    assert migrated_config(stored)["agent"] == ours["agent"]
    del ours["agent"]["sequence_length"]  # today, that is an agent which has no such setting
    assert migrated_config(ours) == ours


@pytest.mark.parametrize("section", [None, 3, "text", [1], {"memory": 1, "_target_": []}])
def test_a_damaged_section_is_left_as_it_is(section):
    values = dict.fromkeys(["env", "network", "explore", "sweep"], section)
    assert migrated_config(values) == values


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "agent=dqn env=snake env.obs=pixels explore=evalue",
        "agent=ppo env=cue network=lstm",
        "agent=sac env=pendulum",
        "agent=pqn env=cartpole",
        "agent=neat env=cartpole",
        "agent=q_learning env=bridge",
        "agent=qmix env=rideshare",
        "agent=maddpg env=tennis",
        "agent=dqn env=tictactoe",
    ],
)
def test_no_config_of_today_is_changed(words):
    values = compose(words.split()).values
    assert flattened(migrated_config(values)) == flattened(values)
