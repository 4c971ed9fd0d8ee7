"""`agent.overlap`: the same updates, made while the environments take their next step."""

import pytest

from tests.agents.rig import (
    AGENTS,
    assert_resumes_exactly,
    composed,
    configure,
    engines,
    play,
    start,
    weights,
)

WITH_REPLAY = [agent for agent in AGENTS if "replay" in composed(agent)["agent"]]


@pytest.mark.parametrize("pair", [False, True])
def test_where_actions_ignore_the_weights_it_learns_the_same_one_step_later(pair):
    def loop(overlap):
        words = f"agent.engine=torch schedule.epsilon.end=1 agent.overlap={overlap}"
        return start(configure("dqn", words, pair=pair))

    plain, overlapping = play(loop(False), 96), play(loop(True), 96)
    assert overlapping.clock.updates == plain.clock.updates - 1
    assert weights(play(overlapping, 100)) == weights(plain)


@pytest.mark.parametrize("agent", WITH_REPLAY)
def test_updates_come_between_sending_actions_and_waiting_for_them(agent):
    for engine in engines(agent):
        loop = play(start(configure(agent, f"agent.engine={engine} agent.overlap=true")), 96)
        updates, step = [], loop.envs.step
        loop.envs.send = lambda *_: updates.append(loop.clock.updates)  # noqa: B023
        loop.envs.step = lambda *given: updates.append(loop.clock.updates) or step(*given)  # noqa: B023
        play(loop, 100)
        assert updates == [4, 5]


@pytest.mark.parametrize("agent", ["dqn", "sac"])
def test_updates_that_are_still_owed_are_made_after_resuming(agent, tmp_path):
    assert_resumes_exactly(configure(agent, "agent.overlap=true"), tmp_path, stop_at=96)
