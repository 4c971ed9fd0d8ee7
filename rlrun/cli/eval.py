"""`rlrun eval`: scores a checkpoint."""

from argparse import Namespace
from pathlib import Path

from rlrun.cli.common import Outcome, Parser, score_line, table
from rlrun.errors import UserError


def parser() -> Parser:
    parser = Parser(
        "eval",
        "Scores a checkpoint. With no overrides, the episodes are those of the run's final score.",
        "  rlrun eval latest\n"
        "  rlrun eval latest eval.episodes=20 env.options.pipe_gap=90\n"
        "  rlrun eval 3f2a --video bird.gif --video-frames 300",
    )
    parser.add_run()
    parser.add_overrides("env.*, eval.*, device; output_dir says where to look for RUN")
    parser.add_argument("--checkpoint", choices=["best", "last"], default="best", help="default: best")
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first episode, as .mp4 or .gif")
    parser.add_argument(
        "--video-frames", type=int, default=6000, metavar="N", help="the longest film; default: 6000"
    )
    return parser


def run(args: Namespace) -> Outcome:
    video = args.video and args.video.expanduser()
    if video and video.suffix.lower() not in (".mp4", ".gif"):
        raise UserError(f"--video {video} should end in .mp4 or .gif.")
    if args.video_frames < 1:
        raise UserError(f"--video-frames {args.video_frames} should be 1 or more.")

    from rlrun.tracking.progress import for_stderr
    from rlrun.training.evaluation import evaluate, record
    from rlrun.training.stored import open_run

    policy, config = open_run(args.run, args.overrides, args.allow_import, args.checkpoint)
    progress, filmed = for_stderr(), []
    if video:
        try:
            video.parent.mkdir(parents=True, exist_ok=True)
            with progress.doing("filming"):
                frames = record(policy, config, video, args.video_frames)
        except OSError as error:
            raise UserError(f"--video {video} cannot be written ({error.strerror}).") from None
        if not frames:
            raise UserError(
                "--video needs an environment that can be drawn, and this one has no rgb_array mode."
            )
        cut = " (cut there by --video-frames)" if frames == args.video_frames else ""
        filmed = [("Video", f"{video}, {frames:,} frames{cut}")]
    with progress.doing("evaluating"):
        score = evaluate(policy, config)
    figures = [(name.capitalize(), f"{value:,.2f}") for name, value in score["metrics"].items()]
    return Outcome(
        score,
        table(
            [
                ("Return", score_line(score)),
                ("Length", f"{score['length_mean']:,.1f} steps"),
                *figures,
                *filmed,
            ]
        ),
    )
