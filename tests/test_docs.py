"""The manual is true: its commands run, its links lead somewhere, and its generated pages are current."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks.results import page as results
from docs import reference
from rlrun.config.library import Library
from rlrun.runs.schema import RunSettings
from rlrun.sweeps.space import read_space
from rlrun.training.building.compose import compose
from tests.commands import ROOT

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BRIEF = (
    "train.steps=128 env.num_envs=4 eval.episodes=2 eval.every=0 env.max_episode_steps=20 checkpoint.every=0"
)
BRIEF += " tracking.video_frames=0"
# What a page takes for granted: a folder to run in, or an earlier run.
EXAMPLES = {"change-an-algorithm": "own_loss", "own-agent": "own_agent", "own-game": "own_game"}
NEED_A_RUN = ("commands", "export", "faults", "reports")
NOT_RUN = {
    "hydra/launcher=submitit_slurm": "needs a cluster",
    "hydra/launcher=ray": "needs an environment of its own",
    "env.backend=ple": "needs the original PLE",
    "env=ple": "needs the original PLE",
    "env.id=my_module:MyEnv": "stands for the reader's own",
    "3f2a": "stands for the reader's own",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    every = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rlrun ")]
    return [words for words in every if not NOT_RUN.keys() & set(words)]


def brief_sweep(words):
    """Every value is checked. Then only the first setting is run, or two trials of a search."""
    flags = words[:2] if words[0] == "--config-dir" else []
    library = Library([Path(folder) for folder in flags[1:]])
    space = read_space(words[len(flags) :], library)
    for corner in space.corners():
        compose([*space.fixed, *corner], library)
    if space.settings.method == "pbt":
        return [*words, "sweep.population=2", "sweep.generations=2", "sweep.jobs=1"]
    if space.settings.trials:
        return [*words, "sweep.trials=2", "sweep.seeds=1", "sweep.leaders=0", "sweep.jobs=1"]
    own = [word for word in words if word.startswith("sweep.") and not word.startswith("sweep.seeds")]
    return [*flags, *space.fixed, *next(space.corners()), *own, *space.launcher, "sweep.jobs=1"]


def at_a_small_budget(words):
    sweep = max(Path().glob("outputs/sweeps/*"), default=Path()).name
    words = [word.replace("SWEEP", sweep) for word in words]
    match words:
        case ["train", "-m", *rest]:
            return [
                "train",
                "-m",
                *brief_sweep(rest),
                *BRIEF.split(),
                *["eval.every=64"] * ("sweep=pbt" in rest),
            ]
        case ["train", *_] if "--cfg" not in words:
            return [*words, *BRIEF.split()]
        case ["resume", *_]:
            return [re.sub(r"^train.steps=.*", "train.steps=256", word) for word in words]
        case ["play", *_]:
            return [*words, "--seconds", "0.2"]
    return words


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_a_pages_commands_run_in_order(cli, tmp_path, monkeypatch, page):
    for driver in "SDL_VIDEODRIVER", "SDL_AUDIODRIVER":
        monkeypatch.setenv(driver, "dummy")
    if page in EXAMPLES:
        shutil.copytree(ROOT / "examples" / EXAMPLES[page], tmp_path, dirs_exist_ok=True)
    for block in blocks(page, "(?:yaml|python|text)"):
        if named := re.match(r"# ([\w/-]+\.(?:yaml|py))", block):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(block)
    (tmp_path / "my-map.txt").write_text("s..f\n")
    if page in NEED_A_RUN:
        cli("train", *BRIEF.split())
    for words in commands(page):
        assert cli(*at_a_small_budget(words)), words
        if "table.tex" in words and page == "study":
            assert_a_figure_and_a_table()
        if page == "own-environment" and words[0] == "export":
            _, loaded, exported = blocks(page, "python")
            exec(loaded + exported, names := {})
            assert names["order"] in names["env"].action_space and names["orders"][0, 0] < 2


@pytest.mark.slow
def test_the_python_example(cli):
    exec(blocks("python", "python")[0], names := {})
    assert names["score"]["return_mean"] > 200 and names["action"] in (0, 1) and names["curve"].max() > 200


def assert_a_figure_and_a_table():
    rows = [line.split(" & ") for line in Path("table.tex").read_text().splitlines() if " & " in line]
    assert sorted(rows[0][1:])[0].startswith("dqn") and {len(row) for row in rows} == {3}
    assert [row[0] for row in rows[1:5]] == ["catcher", "pixelcopter", "snake", "Normalised IQM"]
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_notebook(cli):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "study.ipynb", as_version=4)
    for cell in notebook.cells:
        cell.source = (
            cell.source.replace("200_000", "128").replace("2_000", "20").replace("range(5)", "range(2)")
        )
    nbclient.execute(notebook, cwd=str(Path.cwd()), timeout=600)
    assert_a_figure_and_a_table()
    assert any("image/png" in output.get("data", ()) for output in notebook.cells[-1].outputs)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', PAGES[page].read_text("utf-8")
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.slow
def test_the_reference_is_current_and_explains_every_key_of_the_schemas():
    text = reference.PAGE.read_text(encoding="utf-8")
    assert text == reference.page(), "run `make docs`"
    explained = set(re.findall(r"^\| `(\S+)` \|.*\| \S[^|]* \|$", text, re.M))
    keys = set(reference.allowed(RunSettings, "")) - {"preset", *reference.GROUPS}
    for group in reference.GROUPS:
        keys.update(*(reference.keys_of(group, name) for name in reference.LIBRARY.options(group)))
    assert keys - explained == set()


def test_the_results_page_is_current_and_has_every_preset():
    figures = results.figures()
    assert set(figures) == set(Library().options("preset"))
    assert results.PAGE.read_text(encoding="utf-8") == results.render(figures)


def test_a_results_interval_is_students():
    assert results.interval([1.0, 2.0, 3.0]) == pytest.approx(
        (2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-3
    )
