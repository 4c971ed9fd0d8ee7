import json
import os

import pytest

from rlrun.cli.main import main
from rlrun.tracking.store import MLFLOW_DEFAULTS

os.environ.update(MLFLOW_DEFAULTS)  # the tests' own MLflow clients and servers send nothing out either
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder. Returns its JSON, its text, or its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        capsys.readouterr()
        code = main([str(word) for word in words])
        out, run.stderr = capsys.readouterr()
        assert code == status, run.stderr
        if "--json" in words and out:
            return json.loads(out)
        return run.stderr if status else out

    return run
