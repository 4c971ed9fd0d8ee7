"""Input that would stall or overflow a parser is refused by the limit that it passes."""

import pytest

import rlrun
from rlrun.config.bounds import check_interpolations, check_yaml

DEEP, LONG, MANY = "The limit is 32 levels.", "The limit is 100 digits.", "The limit is 10,000."


def doubling(item):
    return "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{item(n)}, {item(n)}]\n" for n in range(14))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param(doubling(lambda n: f"*a{n}"), MANY, id="aliases"),
        pytest.param(doubling(lambda n: f"'${{..a{n}}}'"), MANY, id="interpolations"),
        pytest.param("a: &a [*a]", MANY, id="an alias in itself"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, DEEP, id="brackets"),
        pytest.param("".join(f"{' ' * n}a:\n" for n in range(500)), DEEP, id="sections"),
        pytest.param("a." * 400 + "a: 1", DEEP, id="dots"),
        pytest.param("a: '" + "${" * 500 + "}" * 500 + "'", DEEP, id="braces"),
        pytest.param(
            "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)), DEEP, id="chain"
        ),
        pytest.param("lr: " + "9" * 5000, LONG, id="digits"),
        pytest.param("lr: 0x" + "f" * 5000, LONG, id="hexadecimal"),
    ],
)
def test_a_file(cli, tmp_path, text, limit):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "mine.yaml").write_text(f"defaults: [dqn, _self_]\n{text}")
    said = cli("train", "-cd", tmp_path, "agent=mine", status=2)
    assert limit in said and len(said) < 300


@pytest.mark.parametrize(
    ("word", "limit"),
    [
        pytest.param("seed=" + "9" * 5000, LONG, id="digits"),
        pytest.param("seed=1," + "9" * 5000, LONG, id="choices"),
        pytest.param("network.hidden=" + "[" * 5000 + "]" * 5000, DEEP, id="brackets"),
        pytest.param("seed=" + "int(" * 500 + "1" + ")" * 500, DEEP, id="functions"),
        pytest.param("name=" + "${" * 500 + "}" * 500, DEEP, id="braces"),
        pytest.param("a." * 5000 + "a=1", DEEP, id="dots"),
    ],
)
@pytest.mark.parametrize("command", ["train", "train -m", "resume latest"])
def test_an_override(cli, command, word, limit):
    said = cli(*command.split(), word, status=2)
    assert limit in said and len(said) < 300


def test_values_from_python():
    circle = []
    circle.append(circle)
    for call in rlrun.train, rlrun.sweep:
        for value, limit in (10**5000, LONG), (circle, DEEP):
            with pytest.raises(rlrun.UserError, match=limit):
                call({"seed": value})


def test_what_is_within_the_limits_passes(cli):
    check_yaml(f"a: &a [1, 2]\nb: [*a, *a]\nc: '{'9' * 500}'\nd: {'[' * 31}{']' * 31}", "a.yaml")
    check_interpolations({"a": [1, 2], "b": ["${a}", "${..a[0]}"], "c": "${c}"})
    note = ":-( " * 50 + "9" * 200
    assert ":-(" in cli("train", f"tracking.note={note}", "--cfg", "job")
