import math
import typing

import numpy as np
import pytest

from rlrun.agents.schedules import Clock, Curve
from rlrun.errors import UserError
from rlrun.training.building.compose import compose
from tests.agents.rig import AGENTS, LIBRARY, composed, configure, play, start, weights

# From 0.8 to 0.2 with a length of 100, at times 0, 25, 100 and 5000.
SHAPES = {
    "constant": [0.8, 0.8, 0.8, 0.8],
    "linear": [0.8, 0.65, 0.2, 0.2],
    "cosine": [0.8, 0.5 + 0.3 * math.sqrt(0.5), 0.2, 0.2],
    "exponential": [0.8, 0.2 + 0.6 * math.exp(-0.25), 0.2 + 0.6 / math.e, 0.2],
    "multiplicative": [0.8, 0.8 * math.sqrt(0.5), 0.2, 0.2],
    "staircase": [0.8, 0.8, 0.4, 0.2],
}


def at(curve, time, budget=10_000):
    clock = Clock(budget)
    clock.steps = clock.episodes = clock.updates = 77  # a decoy in the other units
    setattr(clock, curve.unit, time)
    return curve.at(clock)


def test_every_shape_is_a_choice_and_is_tested_here():
    assert (
        set(SHAPES)
        == set(LIBRARY.options("schedule"))
        == set(typing.get_args(Curve.__annotations__["shape"]))
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("unit", "length"), [("steps", 100), ("steps", 0.01), ("episodes", 100), ("updates", 100)]
)
def test_values_by_hand(shape, unit, length):
    curve = Curve(shape, 0.8, 0.2, length, unit, None)
    assert [at(curve, time) for time in (0, 25, 100, 5000)] == pytest.approx(SHAPES[shape])


@pytest.mark.parametrize("shape", ["linear", "cosine", "exponential", "multiplicative"])
def test_a_curve_can_rise(shape):
    values = [at(Curve(shape, 0.2, 0.8, 100, "steps", None), time) for time in (0, 25, 50, 10**9)]
    assert (np.diff(values) > 0).all()
    assert [values[0], values[-1]] == pytest.approx([0.2, 0.8])


def test_a_factor_for_each_update_with_a_floor():
    curve = Curve("multiplicative", 0.99, 0.1, 1, unit="updates", factor=0.999)
    assert [at(curve, time) for time in (0, 2, 10**6)] == pytest.approx([0.99, 0.99 * 0.999**2, 0.1])


@pytest.mark.parametrize(
    ("length", "unit", "budget", "boundary"),
    # In floating point, 0.07 x 100,000 is a little over 7,000.
    [(200_000, "updates", 1, 200_000), (0.25, "steps", 1000, 250), (0.07, "steps", 100_000, 7000)],
)
def test_the_staircase_drops_exactly_at_each_boundary(length, unit, budget, boundary):
    curve = Curve("staircase", 1, 0, length, unit, factor=0.1)
    for drops in range(1, 6):
        assert at(curve, drops * boundary - 1, budget) == pytest.approx(0.1 ** (drops - 1))
        assert at(curve, drops * boundary, budget) == pytest.approx(0.1**drops)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("schedule.epsilon.unit=episodes", "set length to a number of episodes"),
        # The length is 1 by default, which would bring the rate to 0 after one update.
        ("schedule.lr.unit=updates", "set length to a number of updates"),
        ("schedule.epsilon.start=2", "is a probability"),
        ("schedule.lr.shape=cosin", "Did you mean cosine"),
    ],
)
def test_a_curve_that_makes_no_sense_is_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        configure("dqn", overrides)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_choice_shapes_epsilon_and_the_rate_but_not_the_clip(shape):
    curves = compose([f"schedule={shape}", "env=gym", "env.id=tests.toys:Match-v0"]).setup.schedule
    assert (curves.epsilon.shape, curves.lr.shape, curves.clip.shape) == (shape, shape, "constant")


@pytest.mark.parametrize("engine", ["auto", "torch"])
@pytest.mark.parametrize("agent", [agent for agent in AGENTS if "lr" in composed(agent)["agent"]])
def test_the_scheduled_rate_is_the_one_applied(agent, engine):
    loop = start(configure(agent, "schedule.lr.length=100", wishes=f"agent.engine={engine}"))
    first = weights(loop)
    assert play(loop, 40).agent.metrics()["lr"] == pytest.approx(0.006)
    at_zero = weights(play(loop, 100))
    assert first != at_zero == weights(play(loop, 160))


@pytest.mark.parametrize(("agent", "name"), [("dqn", "epsilon"), ("ppo", "clip")])
def test_a_curve_in_episodes_is_logged(agent, name):
    curve = f"schedule.{name}={{shape:linear,start:0.5,end:0.1,length:16,unit:episodes}}"
    assert play(start(configure(agent, curve)), 44).agent.metrics()[name] == pytest.approx(0.3)
