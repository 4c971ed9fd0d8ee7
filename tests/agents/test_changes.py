"""`train.changes`: each key that may change takes effect at its step, and the change itself loses nothing."""

import pytest

from rlrun.config.layers import changed, flattened
from rlrun.errors import UserError
from rlrun.runs import archive
from rlrun.training.building.changes import changeable
from rlrun.training.building.check import check
from tests.agents.rig import AGENTS, agent_class, configure, engines, learns, play, start, weights

STEP, END = 92, 200
LEARNERS = [(agent, engine) for agent in AGENTS if learns(agent_class(agent)) for engine in engines(agent)]
MAIN = ("dqn", "ppo", "sac", "q_learning")
VARIANTS = ("rainbow", "ddpg", "vdn", "sarsa")  # of another agent, whose code reads their keys
EVERY = [
    pytest.param(*pair, marks=[] if pair[0] in MAIN and pair[1] != "torch" else [pytest.mark.slow])
    for pair in LEARNERS
]
# Under these, every key that can change bears on the weights.
TELLING = "env.options.steps=5 agent.max_grad_norm=0.01 agent.target_noise=0.2 agent.noise=ou"


def config_for(agent, engine):
    return configure(agent, wishes=f"{TELLING} agent.engine={engine}")


def changing(config, change):
    return check(changed(config.values, {"train.changes": [{"step": STEP, **change}]}))


def through(config):
    return play(play(start(config), STEP), END)


@pytest.mark.parametrize(("agent", "engine"), EVERY)
def test_a_change_to_the_same_value_changes_no_bit(agent, engine):
    config = config_for(agent, engine)
    same = through(changing(config, {"schedule.lr.start": 1}))
    assert same.agent.setup is not same.config.setup
    assert archive.sha256(same.state_dict()) == archive.sha256(through(config).state_dict())


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "engine"), [pair for pair in LEARNERS if pair[0] not in VARIANTS])
def test_each_of_an_agents_keys_takes_effect_and_resumes(agent, engine, tmp_path):
    config = config_for(agent, engine)
    keys = [key for key in changeable(config.values, agent_class(agent)) if key.startswith("agent.")]
    for key in keys:
        hard = (
            {"agent.target_update": "hard", "agent.target_every": 20} if key == "agent.target_every" else {}
        )
        before = check(changed(config.values, hard))
        value = flattened(before.values)[key]
        after = changing(before, {key: value * 2 if isinstance(value, int) else value / 2})
        unbroken = through(after)
        assert weights(unbroken) != weights(through(before)), key

        archive.write(tmp_path / "state", {}, play(play(start(after), STEP), 140).state_dict())
        (resumed := start(after)).resume(archive.read(tmp_path / "state")[1])
        assert weights(play(resumed, END)) == weights(unbroken), key


def test_nothing_changes_before_its_step():
    config = config_for("dqn", "compiled")
    assert weights(play(start(changing(config, {"agent.lr": 0.5})), STEP)) == weights(
        play(start(config), STEP)
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"agent.lr": 0.1}], "needs a whole step"),
        ([{"step": 5}, {"step": 5}], "above 5"),
        ([{"step": 5, "agent.update_every": 4}], "agent.update_every cannot change during a run. These can"),
        ([{"step": 5, "agent": {"lrr": 4}}], "Did you mean agent.lr"),
        ([{"step": 5, "agent.lr": -1}], "train.changes: agent.lr=-1"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(UserError, match=message):
        check(changed(configure("dqn").values, {"train.changes": changes}))
