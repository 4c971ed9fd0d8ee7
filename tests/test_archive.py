import numpy as np
import torch

from rlrun.state import Stateful, left_out
from rlrun.training import archive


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


def test_what_cannot_be_saved_is_named():
    class Memory:
        pass

    class Owner(Stateful):
        scratch = ("cache",)

    owner = Owner()
    vars(owner).update(
        count=1, rule=max, cache=Memory(), memory=Memory(), queue=[Memory()], dice=torch.Generator()
    )
    assert left_out(owner) == ["memory", "queue", "dice"]
