"""The one way in which rlrun talks to a process of its own. This module is also the child."""

import os  # noqa: F401  (for the code that the child is sent)
import subprocess
import sys
import time  # noqa: F401

import numpy as np
import psutil
import pytest

from rlrun.child import Child, end
from rlrun.errors import RunError
from tests.commands import ROOT, all_gone, finish, wait_until

pytestmark = pytest.mark.slow


def serve(parent):
    parent.answer_with(lambda code, given=None: eval(code), lambda error: RunError(repr(error)))


@pytest.fixture
def child():
    yield (started := Child(__name__, "a test"))
    end(started)


@pytest.mark.parametrize("quiet", [False, True])
def test_no_print_reaches_the_channel_or_stdout(quiet, tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("print('early', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    child = Child(__name__, "a test", quiet=quiet)
    assert child.call("print('python') or os.write(1, b'native') and sys.stdin.read()") == ""
    end(child)
    out, err = capfd.readouterr()
    assert (out, err.split()) == ("", [] if quiet else ["python", "native"])


def test_it_has_the_parents_command_line_and_no_socket(child):
    assert child.call("sys.argv") == sys.argv
    assert psutil.Process(child.process.pid).net_connections("all") == []


def test_an_error_is_raised_in_the_parent_and_the_child_goes_on(child):
    with pytest.raises(RunError, match="SystemExit"):
        child.call("sys.exit()")
    assert child.call("1 + 1") == 2


def test_arrays_come_back_as_they_went(child):
    grid = np.arange(24).reshape(2, 3, 4)
    arrays = [grid.astype(kind) for kind in ("?", "u1", ">i4", "f2", "f8", "O", "U2", [("a", "f4")])]
    arrays += [grid.T, grid[:, ::2], grid[:0], np.array(3), np.broadcast_to(1.0, (2, 2)), np.ma.array(grid)]
    for sent, back in zip(arrays, child.call("given", arrays), strict=True):
        assert (type(back), back.dtype, back.shape) == (type(sent), sent.dtype, sent.shape)
        assert back.tolist() == sent.tolist() and back.flags.writeable


def test_a_death_is_seen_though_its_own_child_lives_on(child):
    sleeper = "[sys.executable, '-c', 'import time; time.sleep(60)']"
    grandchild = psutil.Process(child.call(f"subprocess.Popen({sleeper}, close_fds=False).pid"))
    try:
        for _ in range(2):  # the second order finds its pipe broken
            with pytest.raises(RunError, match="a test's process died, with status 3"):
                child.call("os._exit(3)")
        assert not all_gone([grandchild])
    finally:
        grandchild.kill()


def test_it_leaves_unforced_with_a_large_answer_unread(child):
    child.ask("bytes(10**7)")
    end(child, patience=60)
    assert child.process.returncode == 0


def test_one_that_is_stuck_is_killed(child):
    child.ask("time.sleep(60)")
    end(child, patience=0.1)
    assert child.process.returncode not in (0, None)


def test_a_wait_that_ctrl_c_cuts_short_as_on_windows_goes_on(child, monkeypatch):
    def cut_short():
        monkeypatch.undo()
        raise InterruptedError

    monkeypatch.setattr(child.incoming, "recv_bytes", cut_short)
    assert child.call("1 + 1") == 2


def test_a_script_needs_no_guard_or_stdin_and_its_child_ends_when_it_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(f"""
import os, sys, time
sys.path.append({str(ROOT)!r})
from rlrun.child import Child
os.close(0)
child = Child({__name__!r}, "a test")
print(child.call("os.getpid()"), flush=True)
time.sleep(300)
""")
    parent = subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True)
    try:
        child = psutil.Process(int(parent.stdout.readline()))
    finally:
        parent.kill()
    wait_until(lambda: all_gone([child]), seconds=60)
    assert finish(parent, parent.wait())[0] == ""
