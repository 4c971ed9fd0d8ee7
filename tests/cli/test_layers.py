"""The one rule for what wins, by every way in, and where each value came from."""

import json
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import rlrun
from rlrun.config.as_typed import overrides_of, words_for
from rlrun.config.experiments import with_experiment
from rlrun.config.layers import Rank, changed, flattened
from rlrun.config.library import Library
from rlrun.errors import UserError
from rlrun.runs.folder import RunFolder
from rlrun.sweeps.planning import checked_jobs, new_plan
from rlrun.training.building.compose import compose, compose_job
from rlrun.training.rerun import rerun_config
from tests.cli.test_config import BASE, values, write
from tests.commands import TINY

KEYS = ("agent.lr", "agent.gamma", "agent.tau", "schedule.lr.start")
# Weakest first, each with the keys that it can hold.
PLACES = {
    "schedule/mine.yaml": KEYS[3:],
    "agent/mine.yaml": KEYS[:3],
    "preset/mine_flappybird.yaml": KEYS[:3],
    "experiment/base.yaml": KEYS,
    "experiment/mine.yaml": KEYS,
    "typed": KEYS,
}
HEADS = {
    "schedule/mine.yaml": "# Mine.",
    "agent/mine.yaml": "defaults: [dqn, _self_]",
    "preset/mine_flappybird.yaml": "defaults: [dqn_flappybird, _self_]",
    "experiment/base.yaml": "agent: mine",
    "experiment/mine.yaml": "defaults: [base, _self_]",
}
LAYERS = st.fixed_dictionaries(
    {place: st.lists(st.sampled_from(keys), unique=True) for place, keys in PLACES.items()}
)


@pytest.mark.slow
@settings(max_examples=12, derandomize=True, deadline=None, phases=[Phase.generate])
@given(LAYERS)
def test_the_strongest_layer_wins_and_is_named_by_every_way_in(drawn):
    ours = compose([])
    expected = {key: (flattened(ours.values)[key], str(ours.origins[key])) for key in KEYS}
    assert {origin for _, origin in expected.values()} >= {"preset/dqn_flappybird.yaml", "_curves.yaml"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for number, place in enumerate(PLACES, 1):
            own = {key: number / 10 + KEYS.index(key) / 100 for key in drawn[place]}
            where = [f"{folder / place}, line {line}" if place in HEADS else place for line in range(2, 9)]
            expected |= {key: (own[key], origin) for key, origin in zip(own, where, strict=False)}
            if place in HEADS:
                lines = [f"{key.removeprefix(place.partition('/')[0] + '.')}: {own[key]}" for key in own]
                write(folder / place, "\n".join([HEADS[place], *lines]))
        library, asked = Library([folder]), {"experiment": "mine", "schedule": "mine"} | own

        def found(config):
            return {key: (flattened(config.values)[key], str(config.origins[key])) for key in KEYS}

        assert found(single := compose(words_for(asked), library)) == expected
        assert found(compose(overrides_of(asked), library)) == expected
        plan, first = new_plan(with_experiment([*words_for(asked), "seed=0,1"], library)[0], library)
        assert checked_jobs(plan, first, library)[0][0].values == single.values
        assert found(compose_job(plan.space.asked(plan.overrides(plan.jobs[1])), library, {})) == expected
        stored = compose(["experiment=mine", "schedule=mine"], library).values
    untyped = {key: (value, "the stored run") for key, (value, _) in expected.items() if key not in own}
    assert found(rerun_config(stored, own, allow_import=False)) == expected | untyped


def test_a_users_file_beats_our_preset_and_keeps_the_rest_of_it(tmp_path):
    tuned = values("env=acrobot")
    write(tmp_path / "agent" / "careful.yaml", BASE + "loss: huber")
    careful = values("env=acrobot agent=careful", tmp_path)
    changes = {"agent.name": "careful", "agent.loss": "huber", "name": "careful-acrobot-seed0"}
    assert careful == changed(tuned, changes) and tuned["preset"] == "dqn_acrobot"

    write(tmp_path / "agent" / "dqn.yaml", BASE + "lr: 0.123")
    assert values("env=acrobot", tmp_path) == changed(tuned, {"agent.lr": 0.123})
    assert values("env=acrobot agent=careful", tmp_path) == changed(careful, {"agent.lr": 0.123})


def test_typing_the_preset_that_a_subclass_takes_changes_nothing(tmp_path):
    write(tmp_path / "agent" / "mine.yaml", BASE + "_target_: tests.agents.subclasses.OwningDQN\nlr: 0.123")
    taken = values("agent=mine", tmp_path)
    assert (taken["preset"], taken["agent"]["lr"]) == ("dqn_flappybird", 0.123)
    assert values("agent=mine preset=dqn_flappybird", tmp_path) == taken


def test_a_file_of_ours_beats_the_users_file_that_it_builds_on(tmp_path):
    write(tmp_path / "agent" / "dqn.yaml", BASE + "dueling: false\nlr: 0.123")
    agent = values("agent=rainbow", tmp_path)["agent"]
    assert (agent["dueling"], agent["lr"]) == (True, 0.123)


def test_a_file_that_only_names_our_class_gets_our_defaults(tmp_path):
    write(tmp_path / "agent" / "bare.yaml", "_target_: rlrun.DQN\nlr: 0.123")
    write(tmp_path / "env" / "bare.yaml", "_target_: rlrun.envs.gym.spec.GymSpec\nid: CartPole-v1")
    bare = values("agent=bare env=bare ~preset", tmp_path)
    usual = values("env=cartpole ~preset agent.lr=0.123")
    for group in "agent", "env":
        assert bare[group] | {"_target_": usual[group]["_target_"]} == usual[group] | {"name": "bare"}


@pytest.mark.parametrize("curve", ["entropy", "clip", "lr"])
def test_the_end_of_a_constant_curve_takes_effect(tmp_path, curve):
    write(tmp_path / "preset" / "ppo_flappybird.yaml", "schedule.lr.shape: constant")
    stored = values("agent=ppo", tmp_path)
    assert stored["schedule"][curve]["shape"] == "constant"
    typed = {f"schedule.{curve}.end": 0.05}
    ended = changed(stored, typed | {f"schedule.{curve}.shape": "linear"})
    assert values(f"agent=ppo schedule.{curve}.end=0.05", tmp_path) == ended
    assert rerun_config(stored, typed, allow_import=False).values == ended
    with pytest.raises(UserError, match=rf"^schedule\.{curve}\.end=0.05 has no effect.*shape"):
        values(f"agent=ppo schedule.{curve}.end=0.05 schedule.{curve}.shape=constant")


def test_a_key_with_no_effect_is_refused_unless_a_group_file_holds_it(cli, tmp_path):
    write(tmp_path / "agent" / "mine.yaml", BASE + "atoms: 11")
    write(tmp_path / "experiment" / "mine.yaml", "seed: 1\nagent.atoms: 11")
    assert values("agent=mine", tmp_path)["agent"]["atoms"] == 11
    assert "agent.distributional=true" in cli("train", "agent.atoms=11", status=2)
    assert "mine.yaml, line 2: agent.atoms=11" in cli("train", "experiment=mine", "-cd", tmp_path, status=2)
    with pytest.raises(UserError, match=r"agent\.distributional=true"):
        rerun_config(values(), {"agent.atoms": 11}, allow_import=False)


def test_cfg_says_where_each_value_came_from(cli, tmp_path):
    write(tmp_path / "agent" / "dqn.yaml", BASE + "loss: huber")
    note = "two\nlines # of text"
    words = ["train", "-cd", tmp_path, "network.hidden=[8]", f"tracking.note={note}", "--cfg", "job"]
    text = cli(*words)
    assert yaml.safe_load(text) == json.loads(json.dumps(cli(*words, "--json")))
    assert yaml.safe_load(text)["tracking"]["note"] == note
    lines = [line.strip() for line in text.splitlines()]
    assert f"loss: huber  # {tmp_path / 'agent' / 'dqn.yaml'}, line 2" in lines
    assert {"gamma: 0.97  # preset/dqn_flappybird.yaml", "hidden:  # typed", "double: true"} <= set(lines)
    assert "engine: compiled  # worked out from auto" in lines
    assert "gamma: 0.97  # preset/dqn_flappybird.yaml" in cli(*words, "-p", "agent").splitlines()


def jobs_of(line, folder=None):
    library = Library([folder] if folder else [])
    plan, first = new_plan(with_experiment(line.split(), library, multirun=True)[0], library)
    configs = checked_jobs(plan, first, library)[0]
    return {" ".join(plan.overrides(job)): configs[job.number].values for job in plan.jobs}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "jobs"),
    [
        (
            "agent=dqn,ppo agent.epochs=1,2",
            ["agent=dqn", "agent=ppo agent.epochs=1", "agent=ppo agent.epochs=2"],
        ),
        ("agent.epochs=1 agent=dqn,ppo", ["agent=dqn", "agent.epochs=1 agent=ppo"]),
        ("agent.atoms=11 agent=dqn,rainbow", ["agent=dqn", "agent.atoms=11 agent=rainbow"]),
        (
            "schedule.lr.end=0.5 schedule=constant,cosine",
            ["schedule=constant", "schedule.lr.end=0.5 schedule=cosine"],
        ),
        ("network.memory.size=8 network=mlp,gru", ["network=mlp", "network.memory.size=8 network=gru"]),
        ("network.norm=batch agent=pqn,dqn", ["agent=pqn", "network.norm=batch agent=dqn"]),
        (
            "eval.random_opening=2 env=cartpole,tictactoe",
            ["env=cartpole", "eval.random_opening=2 env=tictactoe"],
        ),
        (
            "agent.replay={capacity:1000,alpha:0.1} agent=dqn,rainbow",
            ["agent.replay.capacity=1000 agent=dqn", "agent.replay={capacity:1000,alpha:0.1} agent=rainbow"],
        ),
    ],
)
def test_a_job_leaves_out_the_keys_that_it_does_not_use(line, jobs):
    found = jobs_of(line)
    assert list(found) == jobs
    assert all(found[job] == values(job) for job in jobs)


@pytest.mark.parametrize(
    "line", ["agent.epoch=1,2", "agent.replay.alpha=0.5", "agent.atoms=11 sweep=tpe agent.lr=1,2"]
)
def test_a_key_that_no_job_uses_is_refused(line):
    with pytest.raises(
        UserError, match=rf"(?s)^{line.split('=')[0].rpartition('.')[0]}.*No job of this sweep uses it"
    ):
        jobs_of(f"agent=dqn,ppo {line}")


def test_a_search_may_vary_a_key_that_needs_several_other_axes_to_move():
    assert jobs_of("sweep=random agent=ppo,dqn agent.distributional=false,true agent.atoms=11,21") == {}
    with pytest.raises(UserError, match=r"(?s)not a setting.*agent=ppo.*distributional=true.*agent=dqn"):
        jobs_of("sweep=random agent=ppo,dqn agent.atoms=11,21")


@pytest.mark.parametrize("agents", ["dqn,ppo", "ppo,dqn"])
def test_a_search_draws_whole_numbers_whichever_agent_comes_first(agents):
    plan, _ = new_plan(["sweep=random", f"agent={agents}", "agent.epochs=interval(1,5)"], Library())
    assert repr((plan.space.axes[1].low, plan.space.axes[1].high)) == "(1, 5)"


@pytest.mark.parametrize("method", ["grid", "random"])
def test_a_typo_in_one_of_several_experiments_is_refused(tmp_path, method):
    write(tmp_path / "experiment" / "a.yaml", "agent.lr: 0.1")
    write(tmp_path / "experiment" / "b.yaml", "agent.lrr: 0.2")
    with pytest.raises(UserError, match=r"b\.yaml, line 1: agent\.lrr"):
        jobs_of(f"sweep={method} experiment=a,b", tmp_path)


def test_an_experiment_sets_what_the_one_that_it_extends_sweeps(tmp_path):
    write(
        tmp_path / "experiment" / "base.yaml", "hydra.sweeper.params: {agent.gamma: [0.5, 0.6], seed: [0, 1]}"
    )
    write(tmp_path / "experiment" / "mine.yaml", "defaults: [base, _self_]\nagent.gamma: 0.7")
    assert [job["agent"]["gamma"] for job in jobs_of("experiment=mine", tmp_path).values()] == [0.7, 0.7]


OUTSIDE = "env=gym env.factory=tests.cli.test_layers:anything"


def anything(**options):
    import gymnasium

    return gymnasium.make("CartPole-v1")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("5", 5), ("false", False), ("null", None), ("007", "007"), ("{1:2}", {1: 2})],
        *[("maps/été (2).txt", "maps/été (2).txt"), ("a=b", "a=b")],
    ],
)
def test_an_option_keeps_its_type_whatever_its_name(text, value):
    options = compose([*OUTSIDE.split(), f"env.options.first={text}"]).env.options
    assert repr(options) == repr({"first": value})


def test_values_from_python_and_from_files_are_not_read_as_text(tmp_path):
    prices = {1: 2, "1.5": "é", "São Paulo": [{"7": "007"}], 0.5: {}}
    asked = [*OUTSIDE.split(), *overrides_of({"env.options.prices": prices})]
    assert compose(asked).env.options == {"prices": prices}
    write(tmp_path / "experiment" / "mine.yaml", "env.options.prices: {1: 2, é: '007'}")
    assert values(f"{OUTSIDE} experiment=mine", tmp_path)["env"]["options"] == {"prices": {1: 2, "é": "007"}}
    with pytest.raises(UserError, match=r"mine\.yaml, line 1: env\.options\.prices has a key that a sweep"):
        jobs_of(f"{OUTSIDE} experiment=mine", tmp_path)


def test_a_sweep_keeps_values_that_begin_with_an_underscore():
    jobs = jobs_of(f"{OUTSIDE} env.options.suffix=_v1,_v2,plain").values()
    assert [job["env"]["options"]["suffix"] for job in jobs] == ["_v1", "_v2", "plain"]
    assert [job["network"]["name"] for job in jobs_of("network=glob(l*)").values()] == ["linear", "lstm"]


def test_an_item_of_a_list_can_be_typed():
    assert values("~preset network.hidden.1=8")["network"]["hidden"] == [64, 8]
    with pytest.raises(UserError, match=r"^network\.hidden\.2 is not in the config"):
        values("network.hidden.2=8")


@pytest.mark.parametrize("text", ["", "\n# To do.\n", "---\n"])
def test_an_empty_experiment_is_refused(cli, tmp_path, text):
    write(tmp_path / "experiment" / "mine.yaml", text)
    assert "mine.yaml is empty" in cli("train", "-cd", tmp_path, "experiment=mine", status=2)


@pytest.mark.parametrize("line", ["seed:\u00a01", "seed\u00a0: 1", "seed: 1\u00a0", "eval: {seed:\u00a01}"])
def test_a_no_break_space_is_named(cli, tmp_path, line):
    write(tmp_path / "experiment" / "mine.yaml", f"tracking.note: 10\u00a0km  # or\u00a0so\n{line}")
    said = cli("train", "-cd", tmp_path, "experiment=mine", status=2)
    assert "mine.yaml, line 2" in said and "no-break space" in said
    assert "no-break space" in cli("train", "seed\u00a0=1", status=2)


def test_a_second_config_knows_nothing_of_the_first_ones_files(tmp_path):
    write(tmp_path / "agent" / "mine.yaml", BASE + "lr: 0.5")
    assert compose(["agent=mine"], Library([tmp_path])).origins["agent.lr"].rank == Rank.OWN_FILE
    second = compose([], Library([tmp_path]))
    assert (second.notes, second.values) == ((), values())


@pytest.mark.slow
def test_a_start_shapes_a_sweeps_jobs_and_a_rerun_as_it_does_a_run_alone(cli):
    words = ["agent=dqn", "env=cartpole", *TINY, "eval.every=0"]
    tanh, other = (
        rlrun.train([*words, f"network.activation={name}"])["run_dir"] for name in ("tanh", "relu")
    )
    alone = rlrun.train([*words, f"train.init_from={tanh}"])
    assert RunFolder(Path(alone["run_dir"])).config()["network"]["activation"] == "tanh"

    jobs = rlrun.sweep([*words, f"train.init_from={tanh},{other}"])["runs"]
    shared = rlrun.sweep([*words, f"train.init_from={tanh}", "seed=0,1"])["runs"]
    again = cli("rerun", other, f"train.init_from={tanh}", "--json")
    hashes = [run["weights_sha256"] for run in (jobs[0], shared[0], again, jobs[1])]
    assert hashes[:3] == [alone["weights_sha256"]] * 3 and hashes[3] != hashes[0]


def test_a_subclass_keeps_its_own_defaults_beneath_a_file_that_leaves_them_out(tmp_path):
    write(tmp_path / "agent" / "mine.yaml", "_target_: tests.agents.subclasses.SingleDQN")
    agent, usual = values("agent=mine ~preset", tmp_path)["agent"], values("~preset")["agent"]
    assert (agent["double"], usual["double"], agent["lr"]) == (False, True, usual["lr"])


def test_a_setting_that_a_subclass_reads_needs_no_switch(tmp_path):
    write(tmp_path / "agent" / "mine.yaml", BASE + "_target_: tests.agents.subclasses.SingleDQN")
    assert values("agent=mine agent.target_every=500", tmp_path)["agent"]["target_every"] == 500
    with pytest.raises(UserError, match=r"agent\.distributional=true"):
        values("agent=mine agent.atoms=11", tmp_path)


def test_a_network_file_that_only_names_a_cell_gets_our_memory(tmp_path):
    write(tmp_path / "network" / "mine.yaml", "memory: {cell: lstm}")
    assert values("network=mine", tmp_path)["network"] == values("network=lstm")["network"] | {"name": "mine"}


@pytest.mark.parametrize(
    ("words", "group", "usual"),
    [("env=catcher env.obs=pixels", "network", "mlp"), ("agent=q_learning env=chain", "explore", "epsilon")],
)
def test_the_usual_choice_wins_over_our_tuning_if_a_file_makes_it(tmp_path, words, group, usual):
    write(
        tmp_path / "experiment" / "mine.yaml", f"# @package _global_\ndefaults: [override /{group}: {usual}]"
    )
    assert values(words)[group]["name"] != usual
    assert values(f"{words} +experiment=mine", tmp_path) == values(f"{words} {group}={usual}")


def test_origins_name_a_typed_item_of_a_list_and_a_users_defaults_by_kind(tmp_path):
    assert str(compose(["env=acrobot", "network.hidden.0=5"]).origins["network.hidden"]) == "typed"
    write(path := tmp_path / "kind" / "dqn_vector.yaml", "defaults: [dqn_vector, _self_]\nagent.lr: 0.123")
    config = compose(OUTSIDE.split(), Library([tmp_path]))
    assert config.values == changed(values(OUTSIDE), {"agent.lr": 0.123})
    assert str(config.origins["agent.lr"]) == f"{path}, line 2"


@pytest.mark.slow
def test_the_keys_of_an_options_dict_keep_their_dots_and_types_by_every_way_in(tmp_path):
    for text, wanted in ("{BRK.B:1}", {"BRK.B": 1}), ("{5:1,0.5:2}", {5: 1, 0.5: 2}):
        line = f"options: {{w: {text.replace(':', ': ')}}}"
        write(tmp_path / "env" / "mine.yaml", f"defaults: [gym, _self_]\n{line}")
        write(tmp_path / "experiment" / "mine.yaml", f"env.{line}")
        ways = [f"env.options.w={text}", *overrides_of({"env.options.w": wanted}), "env=mine"]
        ways += ["experiment=mine", f"train.levels=[{{options.w:{text}}}]"]
        ways += [f"train.levels=[{{env:{{options:{{w:{text}}}}}}}]"]
        for way in ways:
            assert compose([*OUTSIDE.split(), way], Library([tmp_path])).env.options == {"w": wanted}, way


@pytest.mark.parametrize(
    ("word", "switch"),
    [
        ("train.changes=[{step:9,agent.target_every:5}]", "agent.target_update=hard"),
        ("train.changes=[{step:9,agent.lr:1,schedule.clip.end:0.1}]", "schedule.clip.end has no effect"),
        ("checkpoint={every:0,keep:5}", "checkpoint.every above 0"),
    ],
)
def test_a_later_change_or_a_key_in_a_dict_is_refused_if_it_has_no_effect(word, switch):
    with pytest.raises(UserError, match=switch):
        values(word)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("preset/mine", "explore: ucb2", "explore holds keys in a preset"),
        ("preset/mine", "network:", "network holds keys in a preset"),
        ("preset/mine", "agent: ppo", "agent holds keys in a preset"),
        ("preset/mine", "network: {name: lstmm}", "network=lstmm is not a choice"),
        ("preset/mine", "explore.name: ucb3", "explore=ucb3 is not a choice"),
        ("agent/mine", "defaults: dqn", "defaults should be a list"),
        ("experiment/mine", "defaults: base", "defaults should be a list"),
        (
            "experiment/mine",
            "defaults: [{override /env: snake, override /agent: ppo}]",
            "defaults should have",
        ),
        ("experiment/mine", "hydra.sweeper.params: agent.lr=1,2", "hydra.sweeper.params holds lines"),
    ],
)
def test_a_section_of_the_wrong_shape_is_named_with_its_line(cli, tmp_path, name, text, said):
    write(tmp_path / f"{name}.yaml", f"# Mine.\n{text}")
    assert f"mine.yaml, line 2: {said}" in cli("train", "-cd", tmp_path, name.replace("/", "="), status=2)


def test_an_id_that_is_a_number_is_refused(cli):
    assert "env.id=5" in cli("train", "env=gym", "env.id=5", status=2)


@pytest.mark.parametrize("words", ["preset=dqn_acrobot", "auto_defaults=false", "-m seed=0,1"])
def test_a_whole_config_takes_no_tuning_and_starts_no_sweep(cli, tmp_path, words):
    write(tmp_path / "config.yaml", yaml.safe_dump(values()))
    assert "is a whole config" in cli("train", "-cd", tmp_path, *words.split(), status=2)
