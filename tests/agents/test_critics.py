"""Ensembles of critics, and TQC's quantiles."""

import itertools
import math

import numpy as np
import pytest
import torch

from rlrun.agents.critics import quantile_losses, without_highest
from rlrun.errors import UserError
from rlrun.replay.uniform import Sample
from tests.agents.rig import assert_resumes_exactly, build, configure, set_table, updated

TORCH = "agent.engine=torch"
STATES = np.eye(3, dtype=np.float32)
BATCH = Sample(
    obs=STATES,
    action=np.zeros((3, 2), np.float32),
    reward=np.float32([1, 2, 3]),
    next_obs=STATES[[1, 2, 0]],
    discount=np.float32([0.5, 0.5, 0]),
    weight=np.float32([1, 0.5, 0.25]),
    slots=np.zeros((3, 2), np.int64),
)


def with_values(nets, tables):
    """Each table has a row for each of the three states. The action counts for nothing."""
    for net, table in zip(nets, tables, strict=True):
        set_table(net, np.vstack([table, np.zeros((2, len(table[0])))]))


def test_the_highest_entries_are_dropped_even_where_they_tie_or_stand_last():
    values = torch.tensor([[5.0, 1, 9, 3, 7], [2, 8, 8, 8, 4], [1, 2, 3, 4, 5]])
    assert without_highest(values, 2).sort().values.tolist() == [[1, 3, 5], [2, 4, 8], [1, 2, 3]]


def test_the_quantile_loss_and_its_gradient_by_hand():
    quantiles = torch.tensor([[0.0, 2.0]], requires_grad=True)  # at the levels 1/4 and 3/4
    loss = quantile_losses(quantiles, torch.tensor([[0.5, 4.0]]))
    # The errors are 0.5 and 4, then -1.5 and 2. Huber's losses of them are 0.125, 3.5, 1 and 1.5.
    assert loss.item() == pytest.approx((0.25 * 0.125 + 0.25 * 3.5 + 0.25 * 1 + 0.75 * 1.5) / 4)
    loss.sum().backward()
    assert quantiles.grad[0].tolist() == pytest.approx([-(0.25 * 0.5 + 0.25) / 4, -(-0.25 + 0.75) / 4])


def test_tqcs_target_by_hand(monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    words = f"{TORCH} agent.quantiles=3 agent.dropped_quantiles=1 agent.temperature=0.5"
    agent, seen = build("tqc", words, network="linear"), []
    set_table(agent.policy.actor, np.zeros((3, 4)))  # the action is 0, and its density 1 / (2 pi)
    first, second = [[9, 9, 9], [2, 30, 6], [0, 2, 4]], [[9, 9, 9], [20, 4, 8], [50, 60, 10]]
    with_values(agent.critics.targets, [first, second])
    with_values(agent.critics.online, [np.zeros((3, 3))] * 2)
    loss = agent.critics.loss
    monkeypatch.setattr(agent.critics, "loss", lambda *given: seen.append(given[2]) or loss(*given))
    errors = updated(agent, BATCH)
    # Of the pool's six, the highest two go, even where both are one critic's.
    kept, bonus = np.array([[2, 4, 6, 8], [0, 2, 4, 10]]), 0.5 * math.log(2 * math.pi)
    wanted = np.vstack([[[1], [2]] + 0.5 * (kept + bonus), [3] * 4])
    assert seen[0].sort().values.numpy() == pytest.approx(wanted)
    assert -errors == pytest.approx(wanted.mean(1))


def test_an_ensemble_takes_the_lower_of_a_random_pair_for_targets_and_the_mean_for_its_actor():
    critics = build("sac", f"{TORCH} agent.critics=4", network="linear").critics
    tables = [[[value], [-value], [0]] for value in (1, 2, 4, 8)]
    with_values([*critics.online, *critics.targets], tables * 2)
    obs, actions = torch.tensor(STATES), torch.zeros(3, 2)
    drawn = {tuple(critics.min_q(obs, actions, target=True).tolist()) for _ in range(200)}
    assert drawn == {(low, -high, 0) for low, high in itertools.combinations((1, 2, 4, 8), 2)}
    assert critics.for_actor(obs, actions, lower=True).tolist() == [3.75, -3.75, 0]


@pytest.mark.parametrize(
    ("words", "has_norm"),
    [
        ("", False),
        ("agent.critics=3", True),
        ("agent.critics=3 agent.critic_layer_norm=false", False),
        ("agent.critic_layer_norm=true", True),
    ],
)
def test_an_ensembles_critics_have_layer_norm_and_its_actor_none(words, has_norm):
    agent = build("td3", f"{TORCH} {words}")
    assert [hasattr(net, "norm0") for net in (agent.critics.online[-1], agent.policy.actor)] == [
        has_norm,
        False,
    ]
    assert len({net.out.weight.sum().item() for net in agent.critics.online}) == len(agent.critics.online)


@pytest.mark.parametrize("words", ["agent.critics=1", "agent.quantiles=2 agent.dropped_quantiles=2"])
def test_critics_that_cannot_work_are_refused(words):
    with pytest.raises(UserError, match=r"leaves no twin|should be below"):
        configure("sac", words)


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "words"), [("sac", "agent.critics=4"), ("td3", "agent.quantiles=5")])
def test_ensembles_and_quantiles_resume_exactly_on_the_compiled_engine(agent, words, tmp_path):
    assert_resumes_exactly(configure(agent, f"agent.engine=compiled {words}"), tmp_path)
