"""Finishes a run: its final score, the score of random play, its images, its findings and its result."""

import functools
from typing import Any

from rlrun.agents.explore.strategy import learned_tables
from rlrun.agents.random import Random
from rlrun.diagnosis.behaviour import behaviour_of
from rlrun.diagnosis.figures import Examination, Floor
from rlrun.diagnosis.kinds import findings_in
from rlrun.diagnosis.sample import Sample
from rlrun.envs.spec import FALLBACK_CAP
from rlrun.runs import archive
from rlrun.runs.folder import replacing
from rlrun.training.building.check import Config
from rlrun.training.evaluation import FINAL, filming, greedy, held_out_scores, record
from rlrun.training.examination import after_training
from rlrun.training.floor import SHARE, measure_floor
from rlrun.training.trainer import Trainer, curve_points


def conclude(trainer: Trainer) -> tuple[dict[str, Any], Examination]:
    config, folder, progress, loop = trainer.config, trainer.folder, trainer.progress, trainer.loop
    training, clock, last_state = trainer.training, trainer.clock, loop.policy_state()
    watch, stopper = trainer.watch, trainer.callbacks.stopped_by
    assert training.best_policy is not None
    sample = Sample(config.spaces.layout)
    score = last_score = trainer.score(trainer.policy_from(training.best_policy), FINAL, sample)
    if training.best_steps != clock.steps:
        last_score = trainer.score(trainer.policy_from(last_state), FINAL)
    points = curve_points("final", score)
    if config.env.simulates:
        points["final/last_return_mean"] = last_score["return_mean"]
    points["final/best_step"] = training.best_steps
    with trainer.evaluating():
        score = score | held_out_scores(trainer.policy_from(training.best_policy), config, trainer.stop)
        if floor := _floor(trainer, score, sample):
            points["final/random_return"] = floor.return_mean
    for number, level in enumerate(score.get("held_out", ()), 1):
        low, high = level["win_rate_interval"]
        points |= curve_points(f"held_out/{number}", level)
        points |= {f"held_out/{number}/win_rate_low": low, f"held_out/{number}/win_rate_high": high}
    solved = loop.solved.at
    if loop.solved.applies:
        # A run that never solved the task reports all that it used, so that sweeps can rank every run.
        needed = solved or {"step": clock.steps, "episode": clock.episodes}
        points |= {f"final/{name}s_to_solve": value for name, value in needed.items()}
        points["final/solved"] = bool(solved)
    seconds = dict(watch.seconds)
    folder.log(clock.steps, points | {f"seconds/{part}": spent for part, spent in seconds.items()})
    trainer.callbacks.run.reserve(points)
    trainer.callbacks.call("on_end")
    if loop.recorder:
        with progress.doing("saving"):
            loop.recorder.save(folder.path / "trajectories.npz", progress.warn)
    with progress.doing("drawing"):
        try:
            with trainer.stop.listening(at_once=True):
                _draw(trainer, training.best_policy, score)
        except Exception as error:  # images are not worth losing a run for
            progress.warn(f"The run's image or video could not be made: {error}")
    result = {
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
        "best_step": training.best_steps,
        **({"solved": solved} if loop.solved.applies else {}),
        **({"stopped_by": stopper} if stopper and clock.steps < clock.budget else {}),
        **({"data": folder.info()["data"]} if config.setup.data else {}),
        "eval": score,
        "eval_last": last_score,
        "random_return": floor and floor.return_mean,
        "random_episodes": floor.episodes if floor else 0,
    }
    try:
        figures = after_training(loop, folder, result, sample, floor)
        return result | {"findings": findings_in(figures)}, figures.found
    except Exception as error:  # findings are not worth losing a run for
        progress.warn(f"The run could not be examined, so it has no findings: {error!r}")
        return result | {"findings": []}, Examination(floor=floor)


def _floor(trainer: Trainer, score: dict[str, Any], sample: Sample) -> Floor | None:
    def measure(config: Config, steps: int) -> Floor | None:
        return measure_floor(config, SHARE * steps, trainer.stop, score.get("raised_cap", FALLBACK_CAP))[0]

    config = trainer.config
    if not config.env.simulates:
        return None
    if Random in (config.agent, config.setup.player_agent):  # the run's own score is the floor
        behaviour = behaviour_of(sample, score["returns"], config.spaces)
        return Floor(
            score["return_mean"], score["return_std"], score["episodes"], config.run.eval.seed, behaviour
        )
    try:
        if shared := trainer.supervisor.shared_floor:
            return shared(trainer.config, measure)
        return measure(trainer.config, trainer.clock.steps)
    except Exception as error:  # random play may crash a simulator, and the run is still good
        trainer.progress.warn(f"Random play failed, so there is no random score to compare with: {error}")
        return None


def _draw(trainer: Trainer, best: dict[str, Any], score: dict[str, Any]) -> None:
    from PIL import Image

    from rlrun.tracking.plot import draw_breakdown, draw_learning_curve

    config, folder, agent = trainer.config, trainer.folder, trainer.loop.agent
    draw_learning_curve(folder, str(config.run.name))
    learned = greedy(agent.policy), functools.partial(learned_tables, agent)
    for name, content in trainer.loop.envs.evaluator.files(*learned, score, folder.curves()):
        with replacing(folder.path / name) as partial:
            partial.write_bytes(content)
    if config.env.breakdown:
        draw_breakdown(folder, score["breakdown"], *config.env.breakdown)
    if config.env.still:
        with filming(trainer.policy_from(best), config) as (film, _):
            Image.fromarray(list(film)[-1]).save(folder.path / config.env.still)
    if config.env.simulates and (frames := config.run.tracking.video_frames):
        record(trainer.policy_from(best), config, folder.video, frames)
