"""Maps as people save them."""

import pytest

from rlrun.errors import UserError
from rlrun.games.maps import read_map

CLEAN = "s.o.\n....\n.xo.\n...f\n"


def read(tmp_path, saved):
    (tmp_path / "my.txt").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    return read_map(str(tmp_path / "my.txt"))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", " \t\xa0\n"),
        "\n\n" + CLEAN.replace("\n", "\n \n"),
        "    " + CLEAN.replace("\n", "\n    "),
        CLEAN.upper(),
    ],
)
def test_it_is_the_same_world(tmp_path, saved):
    assert read(tmp_path, saved) == read_map("small")


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ("s..\n\n..\n..f", "my.txt, line 3, column 3: this row's length is 2"),
        ("s..\r\n...f\r\n", "line 2, column 4: this row's length is 4"),
        ("\ufeffs.#\n..f", "line 1, column 3: '#' is not a cell"),
        ("s..\n  . f", "line 2, column 4: ' ' is not a cell"),
        ("s..\n.Sf", "line 2, column 2: this is a second start; the first is at line 1, column 1"),
        ("...\n..f", "no start"),
        ("", "no start"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("s" + "." * 2500, "2,501 cells. A map has at most 2,500"),
        pytest.param("s" + "." * 10**7, "too large", id="huge"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, saved, named):
    with pytest.raises(UserError, match=named):
        read(tmp_path, saved)


def test_a_missing_map_suggests_a_built_in_one():
    with pytest.raises(UserError, match="Did you mean detour"):
        read_map("detuor")
