"""Findings about what the learned policy does."""

import numpy as np

from rlrun.diagnosis.figures import Figures, Floor
from rlrun.diagnosis.finding import Finding, finding
from rlrun.diagnosis.of_learning import USUAL_RATE
from rlrun.envs.statistics import SUCCESS_RATE
from rlrun.wording import counted, formatted

FEW_EPISODES = 30  # with fewer episodes of random play than this, its score is uncertain


def ends_episodes(run: Figures) -> Finding | None:
    """Finds a policy that ends its episodes early to avoid the cost of each step.

    Reaching a goal also ends a costly episode. But a goal has no penalty, or else is hard to find.
    """
    own, lengths = run.found.behaviour, run.curve("train/length")
    if not (run.result and own and own.end_reward is not None and own.terminated >= 0.8) or run.is_perfect:
        return None
    if run.result["eval"]["metrics"].get(SUCCESS_RATE, 0) >= 0.5:  # those ends are successes
        return None
    first, highest = run.behaviours[0], max(each.highest_reward for each in run.behaviours)
    if not (first.step_reward and first.step_reward < 0 and own.end_reward < highest <= 0):
        return None
    # `fine` is in units of one step's cost.
    fine, longest = own.end_reward / first.step_reward, max([*lengths, first.length])
    is_easy = first.length <= max(3 * own.length, 10)
    if own.length > longest / 1.5 or not (fine >= 5 or (is_easy and (fine >= 1.5 or own.length < 1.5))):
        return None
    # Continuing is cheaper than ending if its cost within the horizon is below the final penalty.
    gamma = max(round(1 - 3 / fine, 2), 0.5)
    advice = "If ending is a failure, make it cost more than a whole episode, or reward each step."
    if gamma < run.settings.get("gamma", 0):
        way_out = f"{advice} A shorter horizon also makes continuing look cheaper", {"agent.gamma": gamma}
    else:
        way_out = f"{advice} Otherwise try another seed", {"seed": run.config["seed"] + 1}
    return finding(
        "ends_episodes",
        f"The policy has learned to end its episodes, after {own.length:,.1f} steps on average, "
        "because every "
        f"step costs {formatted(-first.step_reward)} and ending costs {formatted(-own.end_reward)}.",
        *way_out,
    )


def greedy_is_worse(run: Figures) -> Finding | None:
    returns, floor = run.training_returns, run.found.floor
    if not (run.result and run.config["eval.deterministic"] and len(returns) >= 10):
        return None
    latest, score = returns[-max(len(returns) // 10, 5) :], run.result["eval"]
    gap = latest.mean() - run.score
    error = np.hypot(latest.std() / len(latest) ** 0.5, score["return_std"] / score["episodes"] ** 0.5)
    start, spread = (floor.return_mean, floor.return_std) if floor else (returns[0], returns.std())
    if gap <= max(4 * error, 0.4 * (latest.mean() - start), 1.5 * spread, 1e-6 * abs(run.score)):
        return None
    return finding(
        "greedy_is_worse",
        f"Always taking the best action scores {formatted(run.score)}, but the policy scored "
        f"{formatted(latest.mean())} in training, where its actions were partly random. "
        "It may get stuck in a loop where situations look alike.",
        "Sample the actions in evaluation too",
        {"eval.deterministic": False},
    )


def stuck_at_bound(run: Figures) -> Finding | None:
    own = run.found.behaviour
    if not (run.result and own and own.at_bound >= 0.5 and run.struggles):
        return None
    which = "The action stays" if own.at_bound == 1 else f"{own.at_bound:.0%} of the action's numbers stay"
    return finding(
        "stuck_at_bound",
        f"{which} at one bound, in over 95% of {own.steps:,} steps. "
        "At a bound, there is little gradient to move it back.",
        *_longer(run, "If the best action lies beyond the bound, widen the bounds."),
    )


def same_action(run: Figures) -> Finding | None:
    own = run.found.behaviour
    if not (run.result and own and own.only_action and own.obs_changes and run.struggles):
        return None
    if stuck_at_bound(run):
        return None
    action = " ".join(f"{value:.4g}" for value in own.only_action[:8]) + " ..." * (len(own.only_action) > 8)
    return finding(
        "same_action",
        f"The policy takes the same action ({action}) whatever it sees, in all of {own.steps:,} steps.",
        *_longer(
            run, "Unless one action is always the best, the observation may lack what the choice depends on."
        ),
    )


def _longer(run: Figures, check: str) -> tuple[str, dict[str, object]]:
    """Advice to train for longer, at a usual learning rate.

    A policy gets stuck at a high rate, and stays near its initial weights at a low one.
    """
    lr = run.settings["lr"] if "optimiser" in run.settings else USUAL_RATE
    rate = {} if USUAL_RATE / 3 < lr <= USUAL_RATE else {"agent.lr": USUAL_RATE}
    advice = f"{check} Otherwise train for longer{', at a usual rate' * bool(rate)}"
    return advice, {**rate, "train.steps": 4 * run.config["train.steps"]}


def no_better_than_random(run: Figures) -> Finding | None:
    if not (run.lead and (floor := run.found.floor) and run.is_at_the_floor) or run.is_perfect:
        return None
    lead, error = run.lead
    # A few episodes may fail to show a lead that is really there.
    is_unsure = floor.episodes < FEW_EPISODES and lead > 0 and (lead > error / 2 or _is_above_its_start(run))
    if is_unsure or _missed_a_loss(run, floor):
        return None
    how = "worse than" if lead < -3 * error - 1e-9 * abs(run.score) else "no better than"
    how = "not clearly better than" if lead > 0.5 * error > 0 else how
    return finding(
        "no_better_than_random",
        f"The score, {formatted(run.score)}, is {how} random play's {formatted(floor.return_mean)} "
        f"over {counted(floor.episodes, 'episode')}.",
        "Check that the observation holds what the choice depends on. If it does, train for longer",
        {"train.steps": 10 * run.config["train.steps"]},
    )


def _is_above_its_start(run: Figures) -> bool:
    """Whether the score is clearly above the first training returns, which are close to random play's."""
    first, score = run.training_returns[: max(len(run.training_returns) // 10, 3)], run.result["eval"]
    if len(first) < 3:
        return False
    error = np.hypot(first.std(ddof=1) / len(first) ** 0.5, score["return_std"] / score["episodes"] ** 0.5)
    return bool(run.score - first.mean() > 3 * error)


def _missed_a_loss(run: Figures, floor: Floor) -> bool:
    """Whether training met a rare, large loss that random play's episodes missed, so their mean is high."""
    lowest, width = min(floor.behaviour.returns), np.ptp(floor.behaviour.returns)
    returns = run.training_returns
    is_rare = len(returns) > 0 and min(float(np.median(returns)), run.score) >= lowest
    return bool(is_rare and floor.episodes >= FEW_EPISODES and returns.min() < lowest - 5 * width < lowest)
