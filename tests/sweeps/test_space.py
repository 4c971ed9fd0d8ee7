"""Reading a sweep's command line, and refusing a bad one."""

import pytest

from rlrun.config.layers import flattened
from rlrun.config.library import Library
from rlrun.sweeps.space import Axis, read_space
from tests.agents.rig import AGENTS, agent_class, configure, learns
from tests.cli.test_config import write

LIBRARY = Library()


def read(line):
    return read_space(line.split(), LIBRARY)


def test_a_command_line_is_sorted_into_its_parts():
    space = read("agent=dqn,ppo env=catcher sweep.jobs=3 agent.lr=1e-3,3e-4 seed=4,7 hydra/launcher=joblib")
    assert space.fixed == ["env=catcher"]
    assert (space.seeds, space.settings.jobs, space.launcher) == ([4, 7], 3, ["hydra/launcher=joblib"])
    assert list(space.grid()) == [
        ["agent=dqn", "agent.lr=0.001"],
        ["agent=dqn", "agent.lr=0.0003"],
        ["agent=ppo", "agent.lr=0.001"],
        ["agent=ppo", "agent.lr=0.0003"],
    ]


@pytest.mark.parametrize(
    ("word", "axis"),
    [
        ("agent.n_step=range(1,6,2)", Axis("agent.n_step", ["1", "3", "5"])),
        ("agent.n_step=choice(3,1,3)", Axis("agent.n_step", ["3", "1"])),
        ("network.hidden=[8],[8,8]", Axis("network.hidden", ["[8]", "[8,8]"])),
        ("+env.options.new=a,b", Axis("+env.options.new", ["a", "b"])),
        ("schedule=glob(co*)", Axis("schedule", ["constant", "cosine"])),
        ("agent.gamma=interval(0.9,1)", Axis("agent.gamma", low=0.9, high=1.0)),
        ("agent.lr=tag(log,interval(1e-4,1e-2))", Axis("agent.lr", low=1e-4, high=1e-2, log=True)),
    ],
)
def test_hydras_grammar(word, axis):
    assert read(f"sweep=tpe {word}").axes == [axis]


@pytest.mark.slow
@pytest.mark.parametrize("agent", [agent for agent in AGENTS if learns(agent_class(agent))])
def test_every_learner_has_a_search_space_whose_every_end_is_valid(agent):
    for axis in (axes := read(f"sweep=tpe agent={agent}").axes):
        for word in axis.extremes():
            key, value = word.split("=")
            assert flattened(configure(agent, word).values)[key] == float(value)
    assert axes


@pytest.mark.parametrize("text", ["defaults: [td3, _self_]", "_target_: rlrun.agents.td3.TD3"])
def test_an_agent_of_the_users_takes_its_parents_space(text, tmp_path):
    write(tmp_path / "agent" / "mine.yaml", text)
    mine = read_space(["sweep=tpe", "agent=mine"], Library([tmp_path]))
    assert mine.axes == read("sweep=tpe agent=ddpg").axes


def test_a_glob_leaves_out_files_that_are_no_choice():
    # It leaves out _actor_critic.
    assert read("agent=glob(*c)").axes == [Axis("agent", ["a2c", "bc", "sac", "td3_bc", "tqc"])]


def test_an_interval_is_whole_where_its_key_is():
    space = read("sweep=tpe agent.n_step=interval(1,5) agent.gamma=interval(0,1)")
    space = space.fitted_to({"agent.n_step": 1, "agent.gamma": 0.0})
    assert list(space.corners()) == [
        ["agent.n_step=1", "agent.gamma=0.0"],
        ["agent.n_step=5", "agent.gamma=0.0"],
        ["agent.n_step=1", "agent.gamma=1.0"],
    ]


def test_a_default_space_leaves_a_typed_value_alone():
    space = read("sweep=random agent=ppo agent.lr=1e-3")
    keys = [axis.key for axis in space.axes]
    assert "agent.epochs" in keys and "agent.lr" not in keys
    assert space.fixed == ["agent=ppo", "agent.lr=1e-3"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("agent.lr=1e-3,-1", "agent.lr=-1"),
        ("agent=a2c,ppo agent.n_step=3", "agent.n_step=3 is not a setting"),
        ("agent=dqn,dqm", "Did you mean dqn?"),
        ("agent.lr=interval(1e-4,1e-2)", "Add sweep=tpe"),
        ("sweep=tpe agent.gamma=interval(0.9,2)", "agent.gamma=2"),
        ("sweep=tpe agent.lr=tag(log,interval(0,1))", "from above 0"),
        ("sweep=tpe agent=random", "no search space of its own"),
        ("sweep=tpe sweep.trials=null", "Add sweep.trials"),
        ("sweep=tpe,random", "several values"),
        ("sweep=tpee", "Did you mean tpe?"),
        ("sweep.trials=5", "is for a search"),
        ("sweep.job=2", "Did you mean sweep.jobs?"),
        ("sweep.objective=return_mean", "eval/return_mean"),
        ("sweep.seeds=2 seed=0,1", "Drop one"),
        ("seed=0.5,1", "whole numbers"),
        ("seed=range(200) agent.n_step=range(1,201)", "40,000 jobs"),
        ("seed=0,1 train.init_from=nowhere", "no run 'nowhere'"),
        ("seed=0,1 hydra.launcher.n_jobs=2", "needs a launcher"),
        ("seed=0,1 hydra/launcher=slurm", "hydra/launcher=slurm is not a choice"),
    ],
)
def test_a_bad_sweep_is_refused_with_nothing_created(cli, tmp_path, line, complaint):
    assert complaint in cli("train", "-m", "env=catcher", *line.split(), status=2)
    assert not list(tmp_path.iterdir())
