"""`rlrun play`: watch a policy in a window, or play by keyboard."""

import math
import os
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.cli.common import Outcome, Parser, runs_and_overrides, table
from rlrun.errors import RunError, UserError
from rlrun.wording import counted, number

if TYPE_CHECKING:
    from rlrun.cli.viewing import Player, Viewing
    from rlrun.config.library import Library
    from rlrun.training.trajectories import Recorder


def parser() -> Parser:
    parser = Parser(
        "play",
        "Opens a window. With a RUN, its policy plays. Without one, you play, with the arrows or WASD.\n"
        "With --against, you take a seat in the RUN's turn-based game. P pauses and Esc quits.",
        "  rlrun play latest\n"
        "  rlrun play latest env.options.pipe_gap=90 --episodes 3\n"
        "  rlrun play --against latest\n"
        "  rlrun play env=snake --speed 0.5\n"
        "  rlrun play env=catcher --trajectories mine.npz",
    )
    parser.add_argument(
        "words",
        metavar="RUN | KEY=VALUE",
        nargs="*",
        default=[],
        help="a RUN and the overrides that eval takes; or, to play yourself, env=NAME, env.* and seed",
    )
    parser.add_argument("--against", action="store_true", help="play against RUN, in a turn-based game")
    parser.add_argument("--episodes", type=int, metavar="N", help="stop after this many episodes")
    parser.add_argument("--seconds", type=float, metavar="S", help="stop after this many seconds")
    parser.add_argument(
        "--speed", type=float, default=1.0, metavar="X", help="multiply the game's speed by this; default: 1"
    )
    parser.add_argument(
        "--scale", type=int, metavar="N", help="window pixels per game pixel; default: fit the screen"
    )
    parser.add_trajectories()
    parser.add_checkpoint()
    parser.add_argument(
        "--allow-import", action="store_true", help="allow importing your own classes that RUN's config names"
    )
    parser.add_config_dir()
    return parser


def run(args: Namespace) -> Outcome:
    for flag in "episodes", "seconds", "speed", "scale":
        if (value := getattr(args, flag)) is not None and not 0 < value < math.inf:
            raise UserError(f"--{flag} {value} should be a number above 0.")
    runs, overrides = runs_and_overrides(args.words)
    if len(runs) > 1:
        raise UserError(f"play takes one RUN, not {' and '.join(runs)}. Write settings as KEY=VALUE.")
    if args.against and not runs:
        raise UserError("--against needs a RUN, as in `rlrun play --against latest`.")
    path = args.trajectories and args.trajectories.expanduser()
    if path and os.path.lexists(path):
        raise UserError(f"--trajectories {path} exists already. Choose a new name.")

    from rlrun.cli.challenger import Challenger
    from rlrun.cli.viewing import Trained, Viewing, play
    from rlrun.config.library import Library
    from rlrun.training.stored import open_run

    library = Library(args.config_dir)
    player: Player
    try:
        if runs:
            opened = open_run(runs[0], overrides, args.allow_import, args.checkpoint)
            player = Challenger(*opened) if args.against else Trained(*opened)
        else:
            player = _person(overrides, library, bool(path))
    except UserError as error:
        if runs and runs[0] in library.options("env"):
            raise UserError(f"{error} To play the game yourself, use `rlrun play env={runs[0]}`.") from None
        raise
    viewing = Viewing(args.episodes, args.seconds, args.speed, args.scale)
    result = _play_and_record(player, viewing, path) if path else play(player, viewing)
    if not result["episodes"]:
        return Outcome(result, "No episode was finished.")
    rows = [
        (place, number(episode_return), f"{length:,}")
        for place, (episode_return, length) in enumerate(
            zip(result["returns"], result["lengths"], strict=True), 1
        )
    ]
    return Outcome(result, table([("episode", "score", "steps"), *rows]))


def _play_and_record(player: "Player", viewing: "Viewing", path: Path) -> dict[str, Any]:
    """Plays, and saves the steps however the play ends, since a person's cannot be made again."""
    from rlrun.cli.viewing import play
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.building.check import task_for
    from rlrun.training.stop import StopRequest
    from rlrun.training.trajectories import Recorder

    recorder, stop = Recorder(task_for(player.spec).spaces, player.spec), StopRequest()
    recorder.require_writable(path)
    with stop.listening():  # a Ctrl-C that comes while saving waits
        try:
            with stop.listening(at_once=True):
                result = play(player, viewing, recorder)
        finally:
            if recorder.count:
                _save(recorder, path)
    if not recorder.count:
        for_stderr().note(f"No step was taken, so {path} was not written.")
    return result


def _save(recorder: "Recorder", path: Path) -> None:
    from rlrun.tracking.progress import for_stderr

    progress = for_stderr()
    recorder.cut_off()
    try:
        if os.path.lexists(path):
            raise FileExistsError("something else has taken that name")
        path.parent.mkdir(parents=True, exist_ok=True)
        recorder.save(path, progress.warn)
    except OSError as error:
        recorder.save(spare := Path(tempfile.mkdtemp(prefix="rlrun-"), f"{path.stem}.npz"), progress.warn)
        raise RunError(
            f"--trajectories {path} cannot be written ({error.strerror or error}). The steps are in {spare}."
        ) from None
    progress.note(f"Saved {counted(recorder.count, 'step')} as {path}.")


def _person(overrides: list[str], library: "Library", is_recorded: bool) -> "Player":
    """The player for a person at the keyboard. In a turn-based game, the other seats play at random."""
    from rlrun.cli.challenger import Challenger
    from rlrun.cli.viewing import NoKeys, Person
    from rlrun.training.building.compose import compose

    try:
        return Person(overrides, library, is_recorded)
    except NoKeys:
        config = compose([*overrides, "agent=random", "name=chance"], library)
        if config.setup.seats == 1 or not config.setup.discrete:
            raise
        return Challenger(config.new_policy(), config)
