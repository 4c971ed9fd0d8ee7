"""`rlrun play`: watch a policy in a window, or play by keyboard."""

import math
from argparse import Namespace
from typing import TYPE_CHECKING

from rlrun.cli.common import Outcome, Parser, runs_and_overrides, table
from rlrun.errors import UserError
from rlrun.wording import number

if TYPE_CHECKING:
    from rlrun.cli.viewing import Player
    from rlrun.config.library import Library


def parser() -> Parser:
    parser = Parser(
        "play",
        "Opens a window. With a RUN, its policy plays. Without one, you play, with the arrows or WASD.\n"
        "With --against, you take a seat in the RUN's turn-based game. P pauses and Esc quits.",
        "  rlrun play latest\n"
        "  rlrun play latest env.options.pipe_gap=90 --episodes 3\n"
        "  rlrun play --against latest\n"
        "  rlrun play env=snake --speed 0.5",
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
            player = _person(overrides, library)
    except UserError as error:
        if runs and runs[0] in library.options("env"):
            raise UserError(f"{error} To play the game yourself, use `rlrun play env={runs[0]}`.") from None
        raise
    result = play(player, Viewing(args.episodes, args.seconds, args.speed, args.scale))
    if not result["episodes"]:
        return Outcome(result, "No episode was finished.")
    rows = [
        (place, number(episode_return), f"{length:,}")
        for place, (episode_return, length) in enumerate(
            zip(result["returns"], result["lengths"], strict=True), 1
        )
    ]
    return Outcome(result, table([("episode", "score", "steps"), *rows]))


def _person(overrides: list[str], library: "Library") -> "Player":
    """The player for a person at the keyboard. In a turn-based game, the other seats play at random."""
    from rlrun.cli.challenger import Challenger
    from rlrun.cli.viewing import NoKeys, Person
    from rlrun.training.building.compose import compose

    try:
        return Person(overrides, library)
    except NoKeys:
        config = compose([*overrides, "agent=random", "name=chance"], library)
        if config.setup.seats == 1 or not config.setup.discrete:
            raise
        return Challenger(config.new_policy(), config)
