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


def test_imports_point_down_the_layers():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    upward = []
    for depth, layer in enumerate(LAYERS):
        for path in (PACKAGE / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom | ast.Import):
                    names = [
                        f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names
                    ]
                    above = tuple(f"rlrun.{higher}" for higher in LAYERS[:depth])
                    upward += [(path.name, name) for name in names if name.startswith(above)]
    assert upward == []
