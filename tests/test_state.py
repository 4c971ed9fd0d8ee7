"""What `Stateful` saves by itself, and the random streams that are part of it."""

import collections

import numpy as np
import pytest
import torch

from rlrun.state import Stateful
from rlrun.streams import Noise, derive_seeds, make_streams
from rlrun.training import archive


class Holder(Stateful):
    scratch = ("cache",)

    def __init__(self, **attributes):
        vars(self).update(attributes)


@pytest.fixture
def carry(tmp_path):
    def carry(original, fresh):
        archive.write(tmp_path / "state", {}, original.state_dict())
        fresh.load_state_dict(archive.read(tmp_path / "state")[1])
        return fresh

    return carry


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        2**100,
        -np.inf,
        "text",
        np.float32(0.1),
        np.arange(6).reshape(2, 3).T,
        np.zeros((0, 3), np.uint8),
        [1, (2.5, "a"), []],
        {(1, 2): [np.ones(2)], 1: "number", "1": "text"},
    ],
    ids=lambda value: type(value).__name__,
)
def test_data_comes_back_as_it_was(value, carry):
    for fresh in Holder(), Holder(value=0), Holder(value=[0, 0, 0]), Holder(value=np.zeros(1)):
        restored = carry(Holder(value=value), fresh).value
        assert type(restored) is type(value)
        np.testing.assert_equal(restored, value)


def test_arrays_and_tensors_are_restored_in_place(carry):
    array, nested, tensor, streams = (
        np.zeros(2),
        np.zeros(2),
        torch.zeros(2, requires_grad=True),
        make_streams([0]),
    )
    original = Holder(
        array=np.ones(2), table={"a": [np.ones(2)]}, tensor=torch.ones(2), streams=make_streams([5])
    )
    carry(original, Holder(array=array, table={"a": [nested]}, tensor=tensor, streams=streams))
    assert array.tolist() == nested.tolist() == tensor.tolist() == [1, 1]
    assert streams == make_streams([5])


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_an_array_that_changed_its_type_keeps_its_values(array, carry):
    assert carry(Holder(x=array([0.5])), Holder(x=array([0]))).x.tolist() == [0.5]


def test_a_placeholder_that_stood_in_several_places_does_not_tie_them_together(carry):
    restored = carry(Holder(latest=[np.ones(1), np.full(1, 2.0)]), Holder(latest=[np.zeros(1)] * 2))
    assert [each.tolist() for each in restored.latest] == [[1], [2]]


def test_an_array_with_two_names_stays_one_array(carry):
    saved, fresh = np.array([1, np.nan]), np.zeros(2)
    restored = carry(Holder(a=saved, b=saved), Holder(a=fresh, b=fresh))
    assert restored.a is restored.b is fresh


def test_a_default_on_the_class_is_left_alone(carry):
    class WithDefault(Holder):
        latest = np.zeros(1)

    assert carry(WithDefault(latest=np.ones(1)), WithDefault()).latest == 1
    assert WithDefault.latest == 0


def test_containers_keep_their_kind(carry):
    def holder():
        return Holder(recent=collections.deque([9], 2), counts=collections.defaultdict(int, old=1), seen={0})

    original = holder()
    original.recent.extend([1, 2])
    original.counts["new"] += original.counts.pop("old")
    original.seen ^= {0, (1, 2)}
    restored = carry(original, holder())
    restored.recent.append(3)
    assert list(restored.recent) == [2, 3]
    assert (restored.counts["old"], restored.counts["new"]) == (0, 1)
    assert restored.seen == {(1, 2)}


def test_generators_modules_and_optimisers_go_on_as_they_would_have(carry):
    def holder(seed):
        net = torch.nn.Linear(2, 1)
        inner = Holder(rng=np.random.default_rng(seed), noise=Noise([seed]))
        return Holder(net=net, optimiser=torch.optim.Adam(net.parameters()), inner=inner)

    def advance(each):
        each.optimiser.zero_grad()
        each.net(torch.tensor(each.inner.noise.normal(2) + each.inner.rng.random())).sum().backward()
        each.optimiser.step()
        return each.net.weight.tolist()

    original = holder(0)
    advance(original)
    assert advance(carry(original, holder(1))) == advance(original)


def test_scratch_and_what_is_not_data_are_left_out():
    holder = Holder(cache=np.ones(3), function=len, kind=Holder, mixed=[1, object()], count=1)
    assert holder.state_dict() == {"count": 1}


def test_seed_zero_is_a_seed_and_each_purpose_gets_its_own():
    assert derive_seeds(0, "a", 2) == derive_seeds(0, "a", 5)[:2]
    assert len({*derive_seeds(0, "a", 5), *derive_seeds(0, "b", 5), *derive_seeds(1, "a", 5)}) == 15


def test_a_rows_noise_does_not_depend_on_the_other_rows():
    together, some = Noise([0, 1, 2]), Noise([0, 1, 2])
    some.rows = np.array([2, 0])
    for _ in range(2):
        np.testing.assert_array_equal(some.normal(3), together.normal(3)[[2, 0]])


def test_noise_has_the_right_distribution_and_neighbouring_seeds_are_unrelated():
    uniform, normal = Noise([0, 1]).uniform(40_000), Noise([0]).normal(40_000)[0]
    assert np.histogram(uniform, 4, (0, 1))[0] / uniform.size == pytest.approx(0.25, abs=0.005)
    assert abs(np.corrcoef(uniform)[0, 1]) < 0.02
    assert np.quantile(normal, [0.025, 0.5, 0.8413]) == pytest.approx([-1.96, 0, 1], abs=0.04)
