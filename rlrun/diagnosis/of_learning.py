"""Findings about how learning went."""

import numpy as np

from rlrun.diagnosis.figures import Figures
from rlrun.diagnosis.finding import Finding, finding
from rlrun.wording import counted, formatted

FEW_ROUNDS, AMPLE_STEPS = 5, 20_000
USUAL_RATE, LARGE_RATE, HUGE_RATE, LOW_RATE, TINY_RATE = 0.001, 0.02, 0.1, 2e-5, 2e-6
LARGE_KL, LEAST_MOVED, MOST_MOVED = 1.0, 0.02, 100
FEW_POINTS = 12  # on the training curve
VALUE_MARGIN = 5  # learned values are impossible beyond this multiple of the largest possible return


def warm_up(run: Figures) -> Finding | None:
    warm_up, every = (run.settings.get(key) or 0 for key in ("warmup_steps", "update_every"))
    # An unfinished run is judged by its budget.
    steps = run.steps if run.result else run.config["train.steps"]
    if run.is_perfect:
        return None
    if warm_up and steps <= 1.25 * warm_up:
        key, wait = "agent.warmup_steps", warm_up
        ending = f"only {steps - warm_up:,} steps after" if steps > warm_up else "within"
        message = (
            f"The run's {steps:,} steps end {ending} the warm-up of {wait:,}, in which nothing is learned."
        )
    elif every and steps < (FEW_ROUNDS if run.struggles else 1) * every:
        key, wait, rounds = "agent.update_every", every, counted(steps // every, "round")
        message = f"The run's {steps:,} steps allow {rounds} of learning, at one round every {every:,} steps."
    else:
        return None
    longer = {"train.steps": max(AMPLE_STEPS, run.config["train.steps"])} if steps < AMPLE_STEPS / 2 else {}
    if longer and wait <= AMPLE_STEPS / 8:
        return finding("warm_up", message, "Train for longer", longer)
    return finding(
        "warm_up", message, "Start learning sooner", {key: min(max(steps // 40, 500), 2048)} | longer
    )


def _rate(run: Figures) -> float | None:
    """The highest learning rate that the network was, or will be, trained with. None without a network."""
    if "optimiser" not in run.settings:
        return None
    logged = run.curve("train/lr")
    return float(logged.max()) if len(logged) else run.settings["lr"] * run.config["schedule.lr.start"]


def rate_too_large(run: Figures) -> Finding | None:
    if not (rate := _rate(run)) or (run.is_perfect and not collapse(run)):
        return None
    kl, moved = run.curve("train/kl"), run.found.weights_moved
    # Adam and RMSprop move each weight by about the rate, and a weight starts at about a tenth.
    adapts = run.settings["optimiser"] != "sgd" and run.config.get("network.hidden") != []
    signs = []
    if len(kl) and kl.max() > LARGE_KL:
        signs.append(f"Updates moved the policy by a KL divergence of up to {formatted(kl.max())}")
        signs[-1] += ", where 0.01 is usual."
    if moved and moved > 10:
        signs.append(f"The weights ended {moved:,.0f} times as large as they began.")
    is_hurt = bool(run.result) and (run.struggles or bool(collapse(run)))
    is_wild = (len(kl) and np.median(kl) > LARGE_KL) or (moved or 0) > MOST_MOVED
    if not (
        (adapts and rate >= (LARGE_RATE if is_hurt else HUGE_RATE))
        or (is_wild and is_hurt and rate > 3 * USUAL_RATE)
    ):
        return None
    signs = signs or ["Each update moves a weight by about that much, and weights start at about 0.1."]
    shown, changes = _with_rate(run, min(USUAL_RATE, _rounded(rate / 10)))
    message = " ".join([f"The learning rate, {shown}, is far too large.", *signs])
    return finding("rate_too_large", message, "Lower it", changes)


def _with_rate(run: Figures, rate: float) -> tuple[str, dict[str, float]]:
    """The current learning rate as config text, and the config changes that would give `rate`."""
    shown, factor = f"agent.lr={run.settings['lr']:g}", run.config["schedule.lr.start"]
    if 0.1 <= factor <= 2:
        return shown, {"agent.lr": rate}
    return f"{shown} times schedule.lr.start={factor:g}", {"agent.lr": rate, "schedule.lr.start": 1}


def rate_too_small(run: Figures) -> Finding | None:
    if (rate := _rate(run)) is None or run.is_perfect:
        return None
    moved, is_sgd = run.found.weights_moved, run.settings["optimiser"] == "sgd"
    if moved is not None:
        is_small = moved < LEAST_MOVED and rate < (0.01 if is_sgd else USUAL_RATE / 10)
        evidence = f"In {run.steps:,} steps the weights moved by {formatted(100 * moved)}% of their size."
    else:  # fine-tuning may use a tiny rate on purpose
        is_small = rate < TINY_RATE and not run.config["train.init_from"]
        evidence = "Each update moves a weight by about that much, and weights start at about 0.1."
    if not is_small:
        return None
    shown, changes = _with_rate(run, 0.03 if is_sgd else USUAL_RATE)
    return finding(
        "rate_too_small", f"The learning rate, {shown}, is far too small. {evidence}", "Raise it", changes
    )


def impossible_values(run: Figures) -> Finding | None:
    values, gamma = run.curve("train/q")[-10:], run.settings.get("gamma")
    logged = [run.data[key] for key in ("return_min", "return_max") if key in run.data]
    returns = np.abs([*run.curve("train/return"), *logged])
    if not (len(values) and len(returns) and gamma is not None) or "train/bonus" in run.curves:
        return None
    unit, seen = run.found.reward_unit, run.behaviours
    # Without a sample of rewards, assume that one step can give as much as a whole episode.
    sizes = [*(each.reward_size for each in seen), *map(abs, run.data.get("ranges", {}).get("reward", ()))]
    reward = max(sizes or [returns.max()])
    if len(temperature := run.curve("train/temperature")):  # SAC's values count its entropy as a reward
        reward += float(np.abs(temperature * run.curve("train/entropy")).max()) * unit
    horizon = 1 / (1 - gamma) if gamma < 1 else max([*run.curve("train/length"), run.data.get("longest", 0)])
    most, value = max(reward * horizon, returns.max()), float(np.median(values)) * unit
    if not 0 < VALUE_MARGIN * most < abs(value):
        return None
    message = f"The learned values have diverged to {formatted(value)}, where the rewards seen could add up "
    message += f"to {formatted(most)} at most."
    changes: dict[str, object] = {}
    if gamma > 0.999:
        changes["agent.gamma"] = 0.99
    if run.settings.get("target_update") == "none":
        changes["agent.target_update"] = "soft"
    elif run.settings.get("target_update", "soft") == "soft" and run.settings.get("tau", 0) > 0.05:
        changes["agent.tau"] = 0.01
    changes |= {f"agent.{key}": True for key in ("double", "twin_critics") if run.settings.get(key) is False}
    return finding("impossible_values", message, "Stabilise the targets", changes or _gentler(run))


def collapse(run: Figures) -> Finding | None:
    if not (run.lead and (last := run.result.get("eval_last"))):
        return None
    best, (lead, lead_error) = run.result["eval"], run.lead
    fall = best["return_mean"] - last["return_mean"]
    error = np.hypot(best["return_std"], last["return_std"]) / best["episodes"] ** 0.5
    if lead <= 3 * lead_error or fall <= max(lead / 2, 4 * error):
        return None
    message = (
        f"The policy's score fell from {formatted(run.score)} at step {run.result['best_step']:,} to "
        f"{formatted(last['return_mean'])} at the end. The reported score is the best checkpoint's, but "
    )
    # At such a rate the weights are still near their random start, and a lower one would not help.
    if (rate := _rate(run)) and rate <= LOW_RATE and not run.config["train.init_from"]:
        shown, changes = _with_rate(run, USUAL_RATE)
        message += f"that may be luck, since the learning rate, {shown}, is very low."
        return finding("collapse", message, "Raise it", changes)
    return finding("collapse", f"{message}learning is not stable.", "Learn more gently", _gentler(run))


def _gentler(run: Figures) -> dict[str, object]:
    if not isinstance(lr := run.settings.get("lr"), float):
        return {"seed": run.config["seed"] + 1}
    fades = run.config["schedule.lr.shape"] != "constant" or "train/lr" not in run.curves
    return {"agent.lr": _rounded(lr / 3)} | ({} if fades else {"schedule.lr.shape": "linear"})


def _rounded(value: float) -> float:
    return float(f"{value:.1g}")


def still_improving(run: Figures) -> Finding | None:
    if not run.result or run.steps < run.config["train.steps"] or run.is_perfect:
        return None
    in_training = _late_rise if len(run.training_returns) >= FEW_POINTS else _early_end
    if not (evidence := in_training(run) or _rising_evaluations(run)):
        return None
    message = f"The run was still improving at its end: {evidence}."
    return finding(
        "still_improving", message, "Train for longer", {"train.steps": 4 * run.config["train.steps"]}
    )


def _late_rise(run: Figures) -> str:
    returns, evaluations = run.training_returns, run.curve("eval/return_mean")
    first, _, third, last = np.array_split(returns, 4)
    rise, half = last.mean() - third.mean(), np.concatenate([third, last])
    noise = np.diff(half).std() / 2**0.5  # the noise of one point, without the trend
    if rise <= max(2.5 * noise * (2 / len(last)) ** 0.5, 0.1 * abs(last.mean() - first.mean())):
        return ""
    # Training returns also rise as exploration decays, and they lag when episodes are long.
    if len(evaluations) >= 2 and (best := evaluations.max()) >= last.mean():
        is_at_best = best - evaluations <= 0.03 * (best - min(first.mean(), evaluations.min()))
        if is_at_best[: int(0.7 * len(evaluations))].any() or is_at_best[-2:].all():
            return ""
    return (
        f"training's mean return rose from {formatted(third.mean())} in its third quarter "
        f"to {formatted(last.mean())} in its last"
    )


def _rising_evaluations(run: Figures) -> str:
    """Evidence that the evaluation scores were still rising, or "" if they were not.

    Training returns level off as the learning rate decays, even while the policy is still improving.
    """
    scores = run.curve("eval/return_mean")
    if len(scores) < 6 or run.is_at_the_floor or not (len(run.training_returns) or run.found.is_offline):
        return ""
    earlier, latest = scores[-6:-3], scores[-3:]
    if scores[-1] < scores.max() or scores[-2] <= scores[:-3].max() or scores[-1] == scores[-2]:
        return ""
    # A cost that shrinks by a third is real progress, even if that is little of the total rise.
    enough = min(0.12 * np.ptp(scores), -earlier.mean() / 3 if scores.max() < 0 else np.inf)
    if latest.mean() - earlier.mean() <= enough:
        return ""
    return (
        f"its last three evaluations average {formatted(latest.mean())}, "
        f"and the three before them {formatted(earlier.mean())}"
    )


def _early_end(run: Figures) -> str:
    """Evidence of improvement in a run with too few episodes to show a trend, or "" if there is none."""
    returns, is_last = run.training_returns, run.result["best_step"] == run.steps
    if not (len(returns) and is_last and run.lead and run.struggles) or run.is_at_the_floor:
        return ""
    if run.score - returns[-1] <= run.lead[0] / 2:
        return ""
    score, latest = formatted(run.score), formatted(returns[-1])
    return f"its last policy scores {score}, where its last training episodes scored {latest}"
