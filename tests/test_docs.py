"""The manual is true: its commands run, its links lead somewhere, and its generated pages are current."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlrun
from benchmarks.results import page as results
from docs import commands as commands_page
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
# What a page takes for granted: files from examples/, or an earlier run.
EXAMPLES = {
    "change-an-algorithm": "own_loss",
    "own-agent": "own_agent",
    "own-game": "own_game",
    "players": "",
}
NEED_A_RUN = ("export", "reports")
NOT_RUN = {
    "hydra/launcher=submitit_slurm": "needs a cluster",
    "hydra/launcher=ray": "needs an environment of its own",
    "3f2a": "stands for the reader's own",
}


def blocks(page):
    """Each fenced block's language and text, in order."""
    return re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S)


def commands_in(block):
    lines = block.replace("\\\n", " ").splitlines()
    every = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rlrun ")]
    return [words for words in every if not NOT_RUN.keys() & set(words)]


def has_something_to_run(page):
    return any(kind == "python" or (kind == "sh" and commands_in(text)) for kind, text in blocks(page))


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


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Does what a page says, in order. Returns the commands' outputs, and the Python blocks' variables."""
    for driver in "SDL_VIDEODRIVER", "SDL_AUDIODRIVER":
        monkeypatch.setenv(driver, "dummy")

    def follow(page, shortened=at_a_small_budget):
        if page in EXAMPLES:
            shutil.copytree(ROOT / "examples" / EXAMPLES[page], tmp_path, dirs_exist_ok=True)
        if page in NEED_A_RUN:
            cli("train", *BRIEF.split())
        printed, names = [], {}
        for kind, text in blocks(page):
            if named := re.match(r"# ([\w/-]+\.(?:yaml|py))", text):
                (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / named[1]).write_text(text)
            if kind == "python":
                exec(text, names)
            elif kind == "sh":
                printed += [cli(*shortened(words)) for words in commands_in(text)]
        assert all(printed)
        return printed, names

    return follow


WITH_THEIR_OWN_TESTS = ("tutorial", "own-environment", "python", "study", "recorded-episodes")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if has_something_to_run(page) and page not in WITH_THEIR_OWN_TESTS]
)
def test_a_pages_commands_and_code_run_in_order(follow, page):
    follow(page)


@pytest.mark.slow
def test_the_tutorial_deploys_a_policy_that_has_learned(follow):
    def shortened(words):  # the sweep keeps its whole budget, on one seed
        if "-m" in words:
            return [*words[:-1], "sweep.jobs=1"]
        return at_a_small_budget(words)

    printed, names = follow("tutorial", shortened)
    assert any(text.rstrip().endswith("No findings.") for text in printed)
    scores = rlrun.results().query("steps >= 50000").set_index("agent.lr")["final/return_mean"]
    assert scores[1e-3] == pytest.approx(-43, abs=3) and scores[1e-5] < -100
    assert list(names["power"]) == [2, 0]
    assert Path("report.html").exists() and Path("figure.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_a_heaters_log_becomes_a_better_policy_whose_value_is_estimated(follow):
    import onnxruntime

    def shortened(words):  # the heater keeps its whole budget
        return [*words, "train.steps=256", "tracking.video_frames=0"] if "env=cartpole" in words else words

    _, names = follow("recorded-episodes", shortened)
    model = onnxruntime.InferenceSession("heater.onnx")
    assert model.run(["action"], {"obs": [[17.0, 0.0]]})[0][0] == pytest.approx(names["power"], rel=1e-4)

    (indoors, outdoors), returns = np.random.default_rng(5).uniform([15, -5], [25, 10], (300, 2)).T, 0
    for _ in range(24):
        power = model.run(["action"], {"obs": np.c_[indoors, outdoors].astype("f")})[0][:, 0]
        indoors = indoors + power / 1000 - (indoors - outdoors) / 15
        returns -= abs(indoors - 21).mean()
    assert returns > -45  # the log's days average -72, and a constant power earns -63
    (estimate,) = rlrun.results()["final/estimated_value"].dropna()
    assert estimate == pytest.approx(returns, abs=10)


@pytest.mark.slow
def test_the_exported_shop_keeps_to_its_mask(follow):
    _, names = follow("own-environment")
    assert names["orders"].shape == (1, 2) and names["orders"][0, 0] < 2


@pytest.mark.slow
def test_the_python_page_learns_and_its_callback_writes_every_point_for_tensorboard(follow, cli):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    _, names = follow("python")
    assert names["score"]["return_mean"] > 200 and names["curve"].max() > 200

    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/board.yaml").write_text("callbacks: [{_target_: board.TensorBoard}]\n")
    words = f"-cd mine experiment=board env=cartpole seed=0,1 sweep.jobs=1 {BRIEF}"
    jobs = [run["run_dir"] for run in cli("train", "-m", *words.split(), "--json")["runs"]]
    cli("resume", jobs[0], "--allow-import", "train.steps=256")
    for folder, budget in zip(jobs, (256, 128), strict=True):
        events = EventAccumulator(f"{folder}/tensorboard").Reload().Scalars("train/steps_per_second")
        logged = rlrun.history(folder)["train/steps_per_second"].dropna()
        assert [event.step for event in events] == list(logged.index) and events[-1].step == budget
        assert [event.value for event in events] == pytest.approx(list(logged), rel=1e-3)


@pytest.mark.slow
def test_the_study_ends_in_a_figure_and_a_table(follow):
    follow("study", lambda words: at_a_small_budget(words) + ["seed=0,1"] * (words[0] == "train"))
    assert_a_figure_and_a_table()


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


@pytest.mark.parametrize("page", [*PAGES.values(), ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', page.read_text("utf-8")):
        path = page.parent / target if target else page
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


@pytest.mark.slow
def test_the_page_of_commands_is_current():
    assert commands_page.PAGE.read_text(encoding="utf-8") == commands_page.page(), "run `make docs`"


def test_the_readme_lists_every_page():
    linked = set(
        re.findall(r"docs/([\w-]+)\.md", PAGES["README"].read_text("utf-8").partition("## Manual")[2])
    )
    assert linked == set(PAGES) - {"README"}


def test_the_results_page_is_current_and_has_every_preset():
    figures = results.figures()
    assert set(figures) == set(Library().options("preset"))
    assert results.PAGE.read_text(encoding="utf-8") == results.render(figures)


def test_a_results_interval_is_students():
    assert results.interval([1.0, 2.0, 3.0]) == pytest.approx(
        (2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-3
    )
