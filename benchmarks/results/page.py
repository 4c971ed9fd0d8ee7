import json
from pathlib import Path

FIGURES = Path(__file__).with_name("figures.json")


def figures():
    return json.loads(FIGURES.read_text()) if FIGURES.exists() else {}


def write(rows):
    FIGURES.write_text(json.dumps(rows))
