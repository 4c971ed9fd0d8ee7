import json
import os

import pytest

from rlrun.cli.main import main
from rlrun.config.library import Library
from rlrun.garbage import collect_less
from rlrun.tracking.store import MLFLOW_DEFAULTS

os.environ.update(MLFLOW_DEFAULTS)  # the tests' own MLflow clients and servers send nothing out either
os.environ.pop("MLFLOW_TRACKING_URI", None)
collect_less()


@pytest.fixture(scope="session", autouse=True)
def named_stores_are_remembered_apart_from_the_users(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def built_in_files_are_composed_once():
    """Hydra takes 0.15 s over each choice of files, and the tests make the same few again and again."""
    compose_files, composed = Library._read_files, {}

    def remembering(library, name, overrides):
        if library.folders or any("searchpath" in line for line in overrides):
            return compose_files(library, name, overrides)
        if (key := (name, overrides)) not in composed:
            composed[key] = compose_files(library, name, overrides)
        return composed[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Library, "_read_files", remembering)
        yield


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
