import ast
from pathlib import Path

import rlrun

LAYERS = [
    "cli",
    "export",
    "sweeps",
    "training",
    "tracking",
    "config",
    "agents",
    "replay",
    "networks",
    "envs",
    "games",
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
        above = tuple(f"rlrun.{higher}" for higher in LAYERS[:depth] + ["api"] * (depth > 0))
        assert [found for found in imports_of(files) if found[1].startswith(above)] == []


def test_only_the_top_layers_and_config_know_hydra():
    for layer in set(LAYERS) - {"cli", "sweeps", "config"}:
        found = imports_of((PACKAGE / layer).rglob("*.py"))
        assert [each for each in found if each[1].startswith(("hydra", "omegaconf"))] == []
