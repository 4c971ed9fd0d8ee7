"""`rlrun eval`: scores a checkpoint."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from rlrun.cli.common import Outcome, Parser, number, policy_map, score_line, table
from rlrun.errors import UserError


def parser() -> Parser:
    parser = Parser(
        "eval",
        "Scores a checkpoint. With no overrides, the episodes are those of the run's final score.",
        "  rlrun eval latest\n"
        "  rlrun eval latest eval.episodes=20 env.options.pipe_gap=90\n"
        "  rlrun eval 3f2a --video bird.gif --video-frames 300\n"
        "  rlrun eval latest eval.episodes=10 --trajectories steps.npz",
    )
    parser.add_run()
    parser.add_overrides("env.*, eval.*, device; output_dir says where to look for RUN")
    parser.add_argument("--checkpoint", choices=["best", "last"], default="best", help="default: best")
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first episode, as .mp4 or .gif")
    parser.add_argument(
        "--video-frames", type=int, default=6000, metavar="N", help="the longest film; default: 6000"
    )
    parser.add_argument("--trajectories", type=Path, metavar="FILE", help="save the transitions, as .npz")
    return parser


def run(args: Namespace) -> Outcome:
    video = _file(args.video, "--video", ".mp4", ".gif")
    trajectories = _file(args.trajectories, "--trajectories", ".npz")
    if args.video_frames < 1:
        raise UserError(f"--video-frames {args.video_frames} should be 1 or more.")

    from rlrun.tracking.progress import for_stderr
    from rlrun.training.evaluation import evaluate, record
    from rlrun.training.stored import open_run
    from rlrun.training.trajectories import Recorder

    policy, config = open_run(args.run, args.overrides, args.allow_import, args.checkpoint)
    progress, files = for_stderr(), []
    if video:
        with _writing(video, "--video"), progress.doing("filming"):
            frames = record(policy, config, video, args.video_frames)
        if not frames:
            raise UserError(
                "--video needs an environment that can be drawn, and this one has no rgb_array mode."
            )
        cut = " (cut there by --video-frames)" if frames == args.video_frames else ""
        files.append(("Video", f"{video}, {frames:,} frames{cut}"))
    recorder = Recorder(config.setup) if trajectories else None
    with progress.doing("evaluating"):
        score = evaluate(policy, config, recorder=recorder)
    if trajectories and recorder:
        with _writing(trajectories, "--trajectories"), progress.doing("saving"):
            recorder.save(trajectories, progress.warn)
        files.append(("Trajectories", f"{trajectories}, {recorder.count:,} transitions"))
    facts = [("Return", score_line(score)), ("Length", f"{score['length_mean']:,.1f} steps")]
    facts += [
        (name.capitalize().replace("_", " "), number(value)) for name, value in score["metrics"].items()
    ]
    return Outcome(score, table(facts + policy_map(score) + files))


def _file(path: Path | None, flag: str, *suffixes: str) -> Path | None:
    if path and path.suffix.lower() not in suffixes:
        raise UserError(f"{flag} {path} should end in {' or '.join(suffixes)}.")
    return path and path.expanduser()


@contextlib.contextmanager
def _writing(path: Path, flag: str) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UserError(f"{flag} {path} cannot be written ({error.strerror}).") from None
