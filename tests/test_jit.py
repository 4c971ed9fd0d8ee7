"""The cache of compiled code, as a user meets it: edit a file, and run again."""

import json
import os
import shutil
import subprocess
import sys

import numba
import pytest

from rlrun.compiler.jit import fast_kernel, general_kernel, kernel
from tests.commands import ROOT, run_json

# Each 111 is later edited to 222.
RULES = """
import collections, enum, os, pathlib
import numba, numpy as np
from numba.extending import intrinsic, overload, register_jitable
from rlrun.compiler.jit import inlined, kernel

GRAVITY, FIXED, TUPLE, ARRAY = 111, 5, (1, (2, 111)), np.array([0] * 5000 + [111] + [0] * 5000)
KIND = np.dtype(np.int8 if GRAVITY < 200 else np.int16)
FROM_FILE = int(pathlib.Path("number.txt").read_text())
FROM_ENVIRONMENT = int(os.environ["NUMBER"])
Pair = collections.namedtuple("Pair", "a b" if GRAVITY < 200 else "b a")

class Level(enum.IntEnum):
    HARD = 111

@kernel
def ours(): return 111
@inlined
def pasted(): return 111
@numba.njit
def deepest(): return 111
@numba.njit
def plain(): return deepest()
@kernel
def with_default(x=GRAVITY): return x
@register_jitable
def jitable(): return 111

def stub(): ...
@overload(stub)
def choose(): return lambda: GRAVITY

@intrinsic
def built(context): return numba.int64(), lambda context, *_: context.get_constant(numba.int64, GRAVITY)
"""
GAME = """
import json, numba, numpy as np, rules
from rlrun.compiler.jit import kernel, specialise
from rules import *

@numba.njit(cache=True)
def cached_by_numba(): return GRAVITY
@numba.njit("int64()", cache=True)
def loaded_at_import(): return GRAVITY

def closure(part):
    return kernel(lambda: part())

def template(): return part()

@kernel
def read(module): return module.GRAVITY
@kernel
def countdown(n): return GRAVITY if n == 0 else countdown(n - 1)
@kernel
def first(pair): return pair.a

kernels = {
    "constant": kernel(lambda: GRAVITY),
    "attribute": kernel(lambda: rules.GRAVITY),
    "module handed on": kernel(lambda: read(rules)),
    "tuple": kernel(lambda: TUPLE[1][1]),
    "array": kernel(lambda: ARRAY[5000]),
    "dtype": kernel(lambda: KIND.type(222) if KIND.type(222) > 0 else 111),
    "enum": kernel(lambda: Level.HARD.value),
    "file": kernel(lambda: FROM_FILE),
    "environment": kernel(lambda: FROM_ENVIRONMENT),
    "kernel": kernel(lambda: rules.ours()),
    "inlined": kernel(lambda: pasted()),
    "njit": kernel(lambda: rules.plain()),
    "cached njit": kernel(lambda: cached_by_numba()),
    "eager njit": kernel(lambda: loaded_at_import()),
    "default": kernel(lambda: with_default()),
    "jitable": kernel(lambda: jitable()),
    "overload": kernel(lambda: stub()),
    "intrinsic": kernel(lambda: built()),
    "closure": closure(ours),
    "specialised": specialise(template, part=specialise(template, part=ours)),
    "recursive": kernel(lambda: countdown(2)),
    "defined later": kernel(lambda: LATER),
    "untouched": kernel(lambda: rules.FIXED),
}
LATER = GRAVITY
values = {name: each() for name, each in kernels.items()} | {"fields": first(Pair(111, 222))}
compiled = [name for name, each in (kernels | {"fields": first}).items() if each.stats.cache_misses]
print(json.dumps([values, compiled]))
"""


def run(script, folder, **variables):
    (folder / "game.py").write_text(script)
    # Python's own cache misses an edit that keeps a file's size and comes within the same second.
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    return json.loads(subprocess.check_output([sys.executable, "game.py"], cwd=folder, env=variables))


@pytest.mark.slow
def test_an_edit_recompiles_the_kernels_that_can_reach_it_and_no_others(tmp_path):
    def play(number, comment=""):
        (tmp_path / "rules.py").write_text(comment + RULES.replace("111", number))
        (tmp_path / "number.txt").write_text(number)
        return run(GAME, tmp_path, NUMBER=number)

    values, compiled = play("111")
    assert values == dict.fromkeys(compiled, 111) | {"untouched": 5}
    edited = [name for name in values if name != "untouched"]
    values |= dict.fromkeys(edited, 222)
    assert play("222") == [values, edited]
    assert play("222", "# a comment\n") == [values, ["module handed on", "recursive"]]  # never cached


@pytest.mark.slow
def test_a_value_that_changed_in_one_run_does_not_spoil_the_next(tmp_path):
    script = """
import os
from rlrun.compiler.jit import kernel
SPEED = 1
inner = kernel(lambda: SPEED)
outer = kernel(lambda: inner())
if os.environ["EARLY"]:
    inner()
SPEED = 2
print(outer())
"""
    assert [run(script, tmp_path, EARLY=early) for early in ("yes", "")] == [1, 2]


@pytest.mark.slow
def test_the_caller_of_a_parallel_kernel_runs_from_the_cache(tmp_path):
    script = """
import numba, numpy as np
from rlrun.compiler.jit import kernel, parallel_kernel
@parallel_kernel
def fill(out):
    for i in numba.prange(len(out)):
        out[i] = i
caller, out = kernel(lambda out: fill(out)), np.zeros(4)
caller(out)
print([out.tolist(), len(caller.stats.cache_hits)])
"""
    assert [run(script, tmp_path) for _ in range(2)] == [[[0, 1, 2, 3], 0], [[0, 1, 2, 3], 1]]


def test_a_kernel_stays_exact_when_a_fast_one_calls_it():
    exact = kernel(lambda small, large: small + large - large)
    assert fast_kernel(lambda small, large: exact(small, large))(1.0, 1e30) == 0


def test_a_kernel_with_no_file_runs_uncached():
    assert kernel(eval("lambda x: x + 1"))(1) == 2


@pytest.mark.slow
def test_a_game_plays_the_rules_that_it_imports_today(tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "own_game", tmp_path / "mine")
    game = (folder / "dodge.py").read_text().replace("LEFT, RIGHT =", "import rules\nLEFT, RIGHT =")
    (folder / "dodge.py").write_text(game.replace("s.rock_y += r.fall", "s.score += rules.WAGE"))
    words = "train agent=random env=dodge --config-dir conf train.steps=320 eval.episodes=1"
    (folder / "rules.py").write_text("WAGE = 1")
    assert run_json(*words.split(), "tracking.video_frames=0", cwd=folder)["eval"]["return_mean"] == 300
    (folder / "rules.py").write_text("WAGE = 20")
    assert run_json("eval", "latest", "--allow-import", cwd=folder)["return_mean"] == 6000


def test_a_general_kernel_is_compiled_once_for_all_constants():
    @general_kernel
    def double(number):
        return 2 * number

    assert numba.njit(lambda: double(1) + double(20))() == 42
    assert double.signatures == [(numba.int64,)]
