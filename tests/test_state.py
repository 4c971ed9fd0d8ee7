"""What `Stateful` saves by itself, and the random streams that are part of it."""

import collections
import csv
import dataclasses
import datetime
import enum
import fractions
import itertools
import logging
import queue
import random
import threading
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

from rlrun.compiler.streams import Noise, derive_seeds, make_streams
from rlrun.errors import UserError
from rlrun.restore import Restore
from rlrun.runs import archive
from rlrun.state import Stateful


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


def test_scratch_and_what_holds_no_state_are_left_out(tmp_path):
    with (tmp_path / "log").open("w") as file:
        exempt = {"function": len, "kind": Holder, "space": Discrete(2), "device": torch.device("cpu")}
        exempt |= {
            "file": file,
            "rows": csv.writer(file),
            "logger": logging.getLogger(),
            "lock": threading.Lock(),
        }
        assert Holder(cache=iter(()), count=1, rule=lambda: 0, **exempt).state_dict() == {"count": 1}


@dataclasses.dataclass
class Node:
    value: object = 0
    parent: object = None
    children: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True, slots=True)
class Cell:
    row: int


class Phase(enum.Enum):
    EARLY, LATE = 1, 2


class Memory(collections.deque):
    added = 0


Move = collections.namedtuple("AnotherName", "obs action")


@pytest.mark.parametrize(
    "value",
    [
        Node(np.float32(2), children=[Node("a"), Node(Cell(1))]),
        {Cell(1): 1, (Phase.LATE, 2): [Move(1, 2.5)], frozenset({1}): {3}},
        collections.deque([Move(0, Cell(2))], 5),
        collections.defaultdict(list, a=[1]),
        collections.Counter("aab"),
        collections.OrderedDict(b=1, a=2),
        types.SimpleNamespace(
            rate=1j, steps=range(2, 9, 3), path=Path("a/b"), share=fractions.Fraction(1, 3)
        ),
        [datetime.datetime(2020, 1, 2, 3), np.array(["a", "bc"]), np.array([Cell(1), None])],
        {"<kind>": "same"},
        [torch.Size([2, 3]), torch.ones(2, dtype=torch.bfloat16), np.ma.array([1, 2], mask=[1, 0])],
        [np.zeros(2, [("a", "f4")]), torch.distributions.Normal(torch.ones(1), 0.5)],
    ],
    ids=lambda value: type(value).__name__,
)
def test_objects_that_training_made_come_back_as_what_they_were(value, carry):
    assert repr(carry(Holder(value=value), Holder(value=None)).value) == repr(value)


def test_an_object_is_filled_in_and_keeps_its_functions(carry):
    weights, memory = np.zeros(2), Memory([1], 3)
    memory.added = 7
    fresh = Holder(model=(model := Node(weights, parent=lambda: "fresh")), memory=Memory())
    carry(Holder(model=Node(np.ones(2), parent=lambda: "old"), memory=memory), fresh)
    assert fresh.model is model and weights.tolist() == [1, 1] and model.parent() == "fresh"
    assert (list(fresh.memory), fresh.memory.added) == ([1], 7)


def test_a_constant_that_an_attribute_began_as_is_not_changed(carry):
    first = Cell(0)
    assert carry(Holder(cell=Cell(5)), Holder(cell=first)).cell == Cell(5) and first == Cell(0)


def test_objects_that_refer_to_each_other_still_do(carry):
    original = Holder(root=Node(1))
    original.root.children += [Node(2, original.root), Node(original, original.root)]
    original.current = original.root.children[0]
    fresh = carry(original, Holder(root=None))
    assert fresh.current is fresh.root.children[0] and fresh.current.parent is fresh.root
    assert fresh.root.children[1].value is fresh


def test_a_tree_may_be_of_any_depth(carry):
    node = (original := Holder(root=Node(0))).root
    for depth in range(1, 3000):
        node.children.append(node := Node(depth, node))
    node = carry(original, Holder(root=Node())).root
    while node.children:
        assert node.children[0].parent is node
        node = node.children[0]
    assert node.value == 2999


class Centred(torch.nn.LSTM):
    def __init__(self):
        super().__init__(2, 2)
        self.mean, self.count, self.head = torch.zeros(2), 0, torch.nn.Linear(2, 1)
        self.head.shift = torch.zeros(1)


def test_what_a_module_holds_beside_its_weights_is_saved(carry):
    net = Centred()
    net.mean, net.count, net.head.shift = torch.ones(2), 5, torch.ones(1)
    fresh = carry(Holder(net=net), Holder(net=Centred())).net
    assert (fresh.mean.tolist(), fresh.count, fresh.head.shift.item()) == ([1, 1], 5, 1)
    assert fresh(torch.ones(1, 2))[0].equal(net(torch.ones(1, 2))[0])


def test_two_tensors_that_began_as_one_come_back_as_two(carry):
    first = torch.zeros(1)
    restored = carry(Holder(now=torch.ones(1), best=torch.zeros(1)), Holder(now=first, best=first))
    assert (restored.now.item(), restored.best.item()) == (1, 0)


def test_a_secret_is_stored_by_its_name_and_other_text_as_it_is(carry):
    def holding(secret):
        return Holder(_secrets={"key": secret}, header=f"Bearer {secret}", signed={secret: secret.encode()})

    (original := holding("test")).note = "latest"
    assert "test" not in repr(original.state_dict()).replace("latest", "")
    fresh = carry(original, holding("renewed"))
    assert (fresh.header, fresh.signed, fresh.note) == ("Bearer renewed", {"renewed": b"renewed"}, "latest")


def test_a_table_of_tables_still_fills_itself_in(carry):
    def holder():
        return Holder(q=collections.defaultdict(lambda: collections.defaultdict(lambda: 0.5)))

    (original := holder()).state_dict()
    original.q["state"]["left"] += 1
    row = carry(original, holder()).q["state"]
    assert (row["left"], row["right"]) == (1.5, 0.5)


@pytest.mark.parametrize(
    ("new", "draw"),
    [
        (random.Random, lambda dice: dice.random()),
        (np.random.RandomState, lambda dice: dice.rand()),
        (np.random.default_rng, lambda dice: dice.random()),
        (lambda seed: torch.Generator().manual_seed(seed), lambda dice: torch.rand(1, generator=dice).item()),
    ],
)
def test_every_kind_of_generator_goes_on_as_it_would_have(new, draw, carry):
    for fresh in Holder(dice=new(1)), Holder():
        draw((original := Holder(dice=new(0))).dice)
        assert draw(carry(original, fresh).dice) == draw(original.dice)


@pytest.mark.parametrize("value", [itertools.count(), (n for n in range(2)), queue.SimpleQueue()], ids=type)
def test_state_that_cannot_be_saved_is_refused_by_name(value):
    with pytest.raises(UserError, match=r"`model\.children\.0` is a .* add 'model' to the class's `scratch`"):
        Holder(model=Node(children=[value])).state_dict()


def test_a_module_that_loading_could_not_build_is_refused():
    (holder := Holder(net=None)).state_dict()
    holder.net = torch.nn.Linear(1, 1)
    with pytest.raises(UserError, match="`net` was created during training"):
        holder.state_dict()


def test_the_state_of_a_built_in_class_cannot_name_a_class_to_build():
    stored = Holder(value=Node()).state_dict()["value"]
    assert Restore().value(collections.deque(), [stored])[0] == stored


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
