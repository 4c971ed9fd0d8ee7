"""`rlrun eval`: scores a checkpoint."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from rlrun.cli.common import (
    Outcome,
    Parser,
    estimate_lines,
    file_ending,
    game_lines,
    held_out_lines,
    policy_map,
    score_line,
    success_lines,
    table,
    writing,
)
from rlrun.errors import UserError
from rlrun.wording import number


def parser() -> Parser:
    parser = Parser(
        "eval",
        "Scores a checkpoint. With no overrides, it plays the same episodes as the run's final evaluation.",
        "  rlrun eval latest\n"
        "  rlrun eval latest eval.episodes=20 env.options.pipe_gap=90\n"
        "  rlrun eval latest --all-checkpoints 'eval.held_out=[{options.pipe_gap:80}]'\n"
        "  rlrun eval latest eval.opponent=3f2a eval.random_opening=2\n"
        "  rlrun eval 3f2a --video bird.gif --video-frames 300\n"
        "  rlrun eval latest eval.episodes=10 --trajectories steps.npz",
    )
    parser.add_run()
    parser.add_overrides(
        "overrides of env.*, eval.*, device, or data.* with env=none; output_dir says where to look for RUN"
    )
    parser.add_checkpoint()
    parser.add_argument(
        "--video", type=Path, metavar="FILE", help="record the first episode, as .mp4 or .gif"
    )
    parser.add_argument(
        "--video-frames", type=int, default=6000, metavar="N", help="the most frames to record; default: 6000"
    )
    parser.add_trajectories()
    parser.add_argument(
        "--all-checkpoints", action="store_true", help="score every kept checkpoint, in order"
    )
    return parser


def run(args: Namespace) -> Outcome:
    video = file_ending(args.video, "--video", ".mp4", ".gif")
    trajectories = args.trajectories and args.trajectories.expanduser()
    if args.video_frames < 1:
        raise UserError(f"--video-frames {args.video_frames} should be 1 or more.")
    if args.all_checkpoints:
        if video or trajectories:
            raise UserError(
                "--video and --trajectories work on one checkpoint, "
                "so they cannot be used with --all-checkpoints."
            )
        return _score_all(args)

    from rlrun.runs.schema import RANDOM
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.evaluation import evaluate, held_out_scores, record
    from rlrun.training.stored import open_run
    from rlrun.training.trajectories import Recorder

    policy, config = open_run(args.run, args.overrides, args.allow_import, args.checkpoint)
    progress, files = for_stderr(), []
    if not config.env.simulates and (video or trajectories):
        flag = "--video" if video else "--trajectories"
        raise UserError(
            f"{flag} needs a simulator, and env=none has none. Name one, as in env=gym env.id=ID."
        )
    recorder = Recorder(config.spaces, config.env) if trajectories else None
    if trajectories and recorder:
        recorder.require_writable(trajectories)
        if (data := config.run.data.path) and trajectories.resolve().is_relative_to(data):
            raise UserError(f"--trajectories {trajectories} would change the data that the run learned from.")
    if video:
        with writing(video, "--video"), progress.doing("filming"):
            frames = record(policy, config, video, args.video_frames)
        if not frames:
            raise UserError(
                "--video needs an environment that can be drawn, and this one has no rgb_array mode."
            )
        cut = " (cut there by --video-frames)" if frames == args.video_frames else ""
        files.append(("Video", f"{video}, {frames:,} frames{cut}"))
    settings = config.run.eval
    if settings.opponent != RANDOM and settings.deterministic and not settings.random_opening:
        progress.note(
            "Both sides play greedily, so in a game without chance the same games repeat. "
            "Add eval.random_opening=2 to vary them."
        )
    with progress.doing("evaluating"):
        score = evaluate(policy, config, recorder=recorder) | held_out_scores(policy, config)
    if trajectories and recorder:
        with writing(trajectories, "--trajectories"), progress.doing("saving"):
            recorder.save(trajectories, progress.warn)
        files.append(("Trajectories", f"{trajectories}, {recorder.count:,} transitions"))
    if not config.env.simulates:
        return Outcome(score, table(estimate_lines(score)))
    facts = [("Return", score_line(score)), ("Length", f"{score['length_mean']:,.1f} steps")]
    facts += (success := success_lines(score))
    told = ("success_rate", "is_success", "is_success_sum") if success else ()
    facts += game_lines(score) or _metric_lines({k: v for k, v in score["metrics"].items() if k not in told})
    return Outcome(score, table(facts + held_out_lines(score) + policy_map(score) + files))


def _metric_lines(metrics: dict[str, float]) -> list[tuple[str, str]]:
    from rlrun.envs.statistics import SUM

    def text(name: str) -> str:
        if name + SUM not in metrics:
            return number(metrics[name])
        return (
            f"{number(metrics[name + SUM])} summed over an episode; {number(metrics[name])} as its last value"
        )

    shown = [name for name in metrics if not (name.endswith(SUM) and name.removesuffix(SUM) in metrics)]
    return [(name.capitalize().replace("_", " "), text(name)) for name in shown]


def _score_all(args: Namespace) -> Outcome:
    from rlrun.api import evaluate
    from rlrun.tracking.progress import for_stderr
    from rlrun.training.stored import kept_checkpoints

    scores, rows = [], []
    with for_stderr().doing("evaluating"):
        for steps, paths in kept_checkpoints(args.run, args.overrides):
            score = evaluate(paths[0], args.overrides, allow_import=args.allow_import)
            scores.append({"steps": steps, "paths": list(map(str, paths)), **score})
            rows.append(
                {"step": f"{steps:,}", **_cells(score), "checkpoints": " ".join(p.stem for p in paths)}
            )
    return Outcome({"checkpoints": scores}, table([tuple(rows[0]), *(tuple(row.values()) for row in rows)]))


def _cells(score: dict[str, Any]) -> dict[str, str]:
    if "return_mean" not in score:
        value = {"estimated value": number(score["estimated_value"])} if "estimated_value" in score else {}
        return value | {"action error": f"{score['action_error']:.1%}", "strays": f"{score['stray']:.1%}"}
    held_out = " ".join(f"{level['win_rate']:.0%}" for level in score.get("held_out", ()))
    return {
        "return": number(score["return_mean"]),
        "length": f"{score['length_mean']:,.1f}",
        "wins": f"{score['win_rate']:.0%}",
        **({"success": f"{score['metrics']['success_rate']:.0%}"} if success_lines(score) else {}),
        **({"held-out wins": held_out} if held_out else {}),
    }
