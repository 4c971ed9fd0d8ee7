"""Installed outside the checkout, `rlrun train` works in any folder."""

import json
import subprocess
import sys
import sysconfig

import pytest

from tests.commands import ROOT, TINY

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_installed(tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    if source == "wheel":  # by way of the sdist, as `build` does
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True
        )
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    subprocess.run([*pip, "install", "--no-deps", package], check=True, capture_output=True)
    # Dependencies are borrowed from this environment. Its .pth files, which name the checkout, are not.
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = [venv / "bin" / "python", "-c", "from rlrun.config.library import BUILT_IN; print(BUILT_IN)"]
    assert subprocess.check_output(where, cwd=tmp_path, text=True).startswith(str(packages.resolve()))
    result = json.loads(
        subprocess.check_output([venv / "bin" / "rlrun", "train", *TINY, "--json"], cwd=tmp_path)
    )
    assert (result["steps"], result["preset"]) == (3200, "dqn_flappybird")
    assert len(result["run_id"]) == 32
