"""The end of a run: its final score, its pictures, and its result."""

from typing import Any

from rlrun.training import archive
from rlrun.training.evaluation import FINAL, filming, held_out_scores, record
from rlrun.training.trainer import Trainer, curve_points


def conclude(trainer: Trainer) -> dict[str, Any]:
    config, folder, progress, loop = trainer.config, trainer.folder, trainer.progress, trainer.loop
    ledger, clock, last_state = trainer.ledger, trainer.clock, loop.policy_state()
    watch = trainer.watch
    assert ledger.best_policy is not None
    score = trainer.score(ledger.best_policy, FINAL)
    last_score = score if ledger.best_steps == clock.steps else trainer.score(last_state, FINAL)
    points = curve_points("final", score) | {"final/last_return_mean": last_score["return_mean"]}
    with progress.doing("evaluating"), watch.timing("evaluating"):
        score = score | held_out_scores(trainer.policy_from(ledger.best_policy), config, trainer.stop)
    for number, level in enumerate(score.get("held_out", ()), 1):
        low, high = level["win_rate_interval"]
        points |= curve_points(f"held_out/{number}", level)
        points |= {f"held_out/{number}/win_rate_low": low, f"held_out/{number}/win_rate_high": high}
    solved = loop.referee.solved_at
    if loop.referee.judges:
        # A run that never got there counts all that it used, so that sweeps can rank every run.
        needed = solved or {"step": clock.steps, "episode": clock.episodes}
        points |= {f"final/{name}s_to_solve": value for name, value in needed.items()}
        points["final/solved"] = bool(solved)
    seconds = dict(watch.seconds)
    folder.log(clock.steps, points | {f"seconds/{part}": spent for part, spent in seconds.items()})
    if loop.recorder:
        with progress.doing("saving"):
            loop.recorder.save(folder.path / "trajectories.npz", progress.warn)
    if "policy_map" in score:
        (folder.path / "policy.txt").write_text("\n".join([*score["policy_map"], ""]), encoding="utf-8")
    with progress.doing("drawing"):
        try:
            _draw(trainer, ledger.best_policy, score)
        except Exception as error:  # pictures are not worth losing a run for
            progress.warn(f"The run's picture or video could not be made: {error}")
    return {
        "name": config.run.name,
        "preset": config.run.preset,
        "steps": clock.steps,
        "episodes": clock.episodes,
        "updates": clock.updates,
        "train_seconds": watch.training,
        "eval_seconds": seconds["evaluating"],
        "seconds": seconds,
        "steps_per_second": clock.steps / watch.training if watch.training else 0.0,
        "engine": config.setup.engine.name,
        "weights_sha256": archive.sha256(last_state),
        "best_step": ledger.best_steps,
        **({"solved": solved} if loop.referee.judges else {}),
        "eval": score,
        "eval_last": last_score,
    }


def _draw(trainer: Trainer, best: dict[str, Any], score: dict[str, Any]) -> None:
    from PIL import Image

    from rlrun.tracking.heatmaps import draw_breakdown, draw_world
    from rlrun.tracking.plot import draw_learning_curve

    config, folder, agent = trainer.config, trainer.folder, trainer.loop.agent
    draw_learning_curve(folder, str(config.run.name))
    if yardstick := trainer.loop.yardstick:
        actions, exact = yardstick.actions(agent.policy), yardstick.values(agent.policy)
        draw_world(folder, yardstick.world, yardstick.tables(agent), actions, exact)
    if config.env.breakdown:
        draw_breakdown(folder, score["breakdown"], *config.env.breakdown)
    if config.env.still:
        with filming(trainer.policy_from(best), config) as (film, _):
            Image.fromarray(list(film)[-1]).save(folder.path / config.env.still)
    if frames := config.run.tracking.video_frames:
        record(trainer.policy_from(best), config, folder.video, frames)
