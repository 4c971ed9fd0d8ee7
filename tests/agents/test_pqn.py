"""PQN's targets, by hand."""

import pytest

from tests.agents.rig import build, listen, set_table, step
from tests.agents.test_policy_gradient import MOVES, STATES, both_engines


@pytest.mark.parametrize(
    ("lam", "returns"), [(0, [11, 22, 13, 4, 15]), (0.5, [11.5, 22, 9, 4, 15]), (1, [12, 22, 5, 4, 15])]
)
@both_engines
def test_its_returns_take_the_best_action_and_not_the_one_played(lam, returns, engine):
    words = (
        f"{engine} env.num_envs=1 agent.update_every=5 agent.gamma=0.5 agent.gae_lambda={lam} agent.epochs=1"
    )
    agent = build("pqn", f"{words} agent.lr=1e-12", network="linear")
    set_table(agent.policy.net, [[10, -1, -2], [-3, 20, -4], [-5, -6, 40]])
    rollout = listen(agent)
    for state, reward, following, flags in MOVES:
        obs = STATES[[state]]
        agent.observe(obs, agent.act(obs), step(STATES[[following]], [reward], **flags))
    assert sorted(rollout().returns.tolist()) == pytest.approx(sorted(returns))
    assert rollout().action.ravel().tolist() != [0, 1, 0, 1, 0]  # it was exploring


def test_it_has_layer_norm_unless_that_is_turned_off():
    assert (build("pqn").policy.net.state_dict()["norm0.weight"] == 1).all()
    assert "norm0.weight" not in build("pqn", "agent.layer_norm=false").policy.net.state_dict()
