import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from rlrun.runs import archive, sealed


def test_a_tree_comes_back_with_its_types(tmp_path):
    table = {b"\x00\xff": np.arange(3.0), (1, 2): np.float32(0.1), 1: np.zeros(0), "1": np.ones((2, 3)).T}
    archive.write(
        tmp_path / "file", {"note": "é"}, {"table": table, "plain": [None, -np.inf, 2**100, ("a",)]}
    )
    header, tree = archive.read(tmp_path / "file")
    assert header == {"format": archive.FORMAT, "note": "é"}
    assert tree["plain"] == [None, -np.inf, 2**100, ("a",)]
    assert repr(tree["table"]) == repr(table)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


LEAVES = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=3), st.binary(max_size=3)),
    st.sampled_from([np.float32(0.5), np.int8(3), np.bool_(True), torch.ones(2), torch.tensor(1)]),
    arrays(st.sampled_from(["f4", "i8", "?"]), array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=2)),
)
KEYS = st.integers() | st.text(max_size=2) | st.tuples(st.integers())
TREES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(TREES, min_size=1, max_size=4))
def test_many_small_parts_are_packed_and_come_back_as_they_were(tmp_path_factory, rows):
    path, copies = tmp_path_factory.getbasetemp() / "packed", archive.MOST_PARTS + 1
    archive.write(path, {}, {"replay": rows * copies})
    restored = archive.read(path)[1]["replay"]
    assert len(restored) == len(rows) * copies
    assert repr(restored[: len(rows)]) == repr(restored[-len(rows) :]) == repr(rows)
    assert len(sealed.read(path)[2]) < 500
