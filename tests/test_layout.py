import ast
import graphlib
import importlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import rlrun
from rlrun.compiler.fingerprint import fingerprint
from rlrun.compiler.numba_internals import cached_njit, is_compiled
from rlrun.config.hydra_internals import launch_context
from rlrun.config.library import Library
from rlrun.sweeps.submitit_internals import following_jobs

LAYERS = [
    "cli",
    "export",
    "reports",
    "sweeps",
    "training",
    "estimation",
    "diagnosis",
    "tracking",
    "runs",
    "agents",
    "data",
    "replay",
    "networks",
    "envs",
    "games",
    "compiler",
    "config",
]
PACKAGE = Path(rlrun.__file__).parent


def imports_of(paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom | ast.Import):
                for alias in node.names:
                    yield path.name, f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".")


def test_imports_point_down_the_layers():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    shared = [path for path in PACKAGE.glob("*.py") if path.stem not in ("__init__", "__main__", "api")]
    for depth, files in enumerate([*((PACKAGE / layer).rglob("*.py") for layer in LAYERS), shared]):
        # What all layers share stands beside config/, the last.
        above = tuple(f"rlrun.{higher}" for higher in LAYERS[:-1][:depth] + ["api"] * (depth > 0))
        assert [found for found in imports_of(files) if found[1].startswith(above)] == []


def test_no_docstring_leaves_its_reader_to_hunt_for_the_subject():
    opening = r'(?m)^ *"""(?:Those|These|Of|It|Its|They|The same|For|As|That|Also|Only|With|By|In|From)\b.*'
    found = [each for path in PACKAGE.rglob("*.py") for each in re.findall(opening, path.read_text("utf-8"))]
    assert found == []


def test_merging_imports_nothing_that_builds():
    found = {name for _, name in imports_of((PACKAGE / "config").glob("*.py")) if name.startswith("rlrun.")}
    assert {name.split(".")[1] for name in found} == {"config", "errors", "platforms", "redaction"}


def test_only_the_top_layers_and_config_know_hydra():
    for layer in set(LAYERS) - {"cli", "sweeps", "config"}:
        found = imports_of((PACKAGE / layer).rglob("*.py"))
        assert [each for each in found if each[1].startswith(("hydra", "omegaconf"))] == []


def modules():
    """Each module, with those of rlrun that it imports, at its top or anywhere else."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
    }
    return {
        name: {
            found if found in paths else found.rpartition(".")[0]
            for _, found in imports_of([path])
            if found.startswith("rlrun.")
        }
        for name, path in paths.items()
    }


def test_no_imports_go_in_a_circle():
    graphlib.TopologicalSorter(graph := modules()).prepare()
    folders = {}
    for name, imported in graph.items():
        own = ".".join(name.split(".")[:3])
        folders.setdefault(own, set()).update({".".join(each.split(".")[:3]) for each in imported} - {own})
    graphlib.TopologicalSorter(folders).prepare()
    assert "rlrun.envs.gym" in folders["rlrun.envs.zoo"]


def test_the_core_imports_no_particular_agent_game_or_world():
    particular = r"rlrun\.(agents\.(neat|genomes)|envs\.builtin\.|games\.)"
    core = r"rlrun\.(training|tracking|runs|config|replay|networks|export|\w+\.(base|deep|spec)$)"
    graph = {name: imported for name, imported in modules().items() if re.match(core, name)}
    assert len(graph) > 50
    assert [(name, each) for name in graph for each in graph[name] if re.match(particular, each)] == []


@pytest.mark.parametrize(
    ("library", "private", "home"),
    [
        ("hydra-core", r"hydra\._|loader\._", "config/hydra_internals.py"),
        ("numba", r"numba\.core|_nrt=|save_overload", "compiler/numba_internals.py"),
        ("torch", r"torch\._(C|decomp)\b|_python_dispatch|_op_dk", "compiler/torch_internals.py"),
        ("submitit", r"AutoExecutor|map_array|result_pickle", "sweeps/submitit_internals.py"),
    ],
)
def test_a_librarys_private_parts_are_used_in_one_module_and_its_version_is_bounded(library, private, home):
    users = [path for path in PACKAGE.rglob("*.py") if re.search(private, path.read_text(encoding="utf-8"))]
    assert users == [PACKAGE / home]
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["slurm"]]
    assert any(re.match(rf"{library}>=.*,<", each) for each in required)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "imports_torch"),
    [
        ("agent=dqn env=flappybird", True),
        pytest.param("agent=pqn env=cartpole", True, marks=pytest.mark.slow),
        ("agent=sarsa env=chain", False),
    ],
)
def test_a_run_imports_nothing_slow_that_it_can_do_without(words, imports_torch):
    code = f"""
import sys
from rlrun.training.building.compose import compose
from rlrun.tracking.progress import Progress
from rlrun.training import loop, stop, stopwatch
run = loop.Loop(compose("{words}".split()))
run.begin_episodes()
run.run(3000, 1e9, stop.StopRequest(), stopwatch.Stopwatch(Progress()))
run.state_dict(), run.agent.metrics()
print(run.clock.updates > 0, *{{"torch", "torch._dynamo", "sympy", "scipy.special"}} & set(sys.modules))
"""
    found = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert found == ["True", *["torch"] * imports_torch]


def test_hydras_private_parts_still_do_what_is_asked_of_them(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "dqn.yml").write_text("defaults: [dqn, _self_]\nlr: 0.5")
    library = Library([tmp_path])
    agent = library.values(["agent=dqn", "agent.tau=0.25"])["agent"]
    assert (agent["lr"], agent["tau"], agent["n_step"]) == (0.5, 0.25, 3)
    assert launch_context(library.loader, library.load([])).config_loader is library.loader


def test_numbas_private_parts_still_do_what_is_asked_of_them(tmp_path, monkeypatch):
    (tmp_path / "kernels.py").write_text(
        "import numpy\ndef add(a): return a + 1\ndef make(): return numpy.ones(2)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    kernels = importlib.import_module("kernels")
    assert is_compiled(add := cached_njit(kernels.add, fingerprint, counted=False)) and add(1) == 2
    assert (Path(add.stats.cache_path) / ".lock").exists()  # it was cached, and in turn
    with pytest.raises(Exception, match="Only accept returning of array"):
        cached_njit(kernels.make, fingerprint, counted=False)()


@pytest.mark.slow
def test_submitits_jobs_can_still_be_followed(tmp_path):
    import submitit

    running, ended = [], {}
    with following_jobs(running.append, ended.__setitem__):
        done = submitit.AutoExecutor(tmp_path, cluster="local").map_array(abs, [-1, -2])
    assert [job.result() for job in done] == [1, 2]
    assert [len(ids) for ids in running] == [2, 0] and all(ended[index].exists() for index in (0, 1))
