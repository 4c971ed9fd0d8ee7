"""Findings about what the learned policy does."""

import numpy as np

from rlrun.diagnosis.figures import Figures, Floor
from rlrun.diagnosis.finding import Finding, finding
from rlrun.wording import counted, formatted

FEW_EPISODES = 30  # of random play


def ends_episodes(run: Figures) -> Finding | None:
    """Reaching a goal ends costly episodes too. But that takes some doing, and it is not punished."""
    own, lengths = run.found.behaviour, run.curve("train/length")
    if not (run.result and own and own.end_reward is not None and own.terminated >= 0.8):
        return None
    costs = [each.step_reward for each in run.behaviours if each.step_reward is not None]
    if not costs or costs[0] >= 0 or any(each.highest_reward > 0 for each in run.behaviours):
        return None
    longest = max([*lengths, *(each.length for each in run.behaviours)])
    is_punished = own.end_reward < 1.5 * costs[0]
    if own.length > longest / 1.5 or not (is_punished or own.length < 1.5):
        return None
    # Going on is the cheaper where its cost within the horizon is below that of the end.
    gamma = max(round(1 - 3 * costs[0] / own.end_reward, 2), 0) if is_punished else 0.0
    return finding(
        "ends_episodes",
        f"The policy has learned to end its episodes, after {own.length:,.1f} steps on average, since every "
        f"step costs: about {formatted(-costs[0])}, against {formatted(abs(own.end_reward))} for the end.",
        "Make the end cost more than a whole episode does, or pay for each step that goes on. Without "
        "changing the task, look only so far ahead that going on is the cheaper",
        {"agent.gamma": gamma} if "agent.gamma" in run.config else {"seed": run.config["seed"] + 1},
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
        f"Always taking the best action scores {formatted(run.score)}, where the policy scored "
        f"{formatted(latest.mean())} in training, with chance in its actions. It may go round in circles "
        "where situations look alike.",
        "Score it with that chance",
        {"eval.deterministic": False},
    )


def stuck_at_bound(run: Figures) -> Finding | None:
    own = run.found.behaviour
    if not (run.result and own and own.at_bound >= 0.5 and run.struggles):
        return None
    which = "The action stays" if own.at_bound == 1 else f"{own.at_bound:.0%} of the action's numbers stay"
    return finding(
        "stuck_at_bound",
        f"{which} at one bound, in over 95% of {own.steps:,} steps. Little gradient leads back from there.",
        "If the best action lies beyond the bound, widen it. Otherwise learn more slowly",
        _slower(run),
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
        "Check that the observation holds what the choice depends on. If it does, learn more slowly",
        _slower(run),
    )


def _slower(run: Figures) -> dict[str, object]:
    lr = run.config.get("agent.lr")
    rate = {"agent.lr": float(f"{lr / 3:.1g}")} if isinstance(lr, float) else {}
    return rate | {"train.steps": 4 * run.config["train.steps"]}


def no_better_than_random(run: Figures) -> Finding | None:
    if not (run.lead and (floor := run.found.floor) and run.is_at_the_floor) or run.is_perfect:
        return None
    lead, error = run.lead
    if (lead > 0 and floor.episodes < FEW_EPISODES and _is_above_its_start(run)) or _missed_a_loss(
        run, floor
    ):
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
    """Training begins at about random play, so its first episodes add to the floor's few."""
    first, score = run.training_returns[: max(len(run.training_returns) // 10, 3)], run.result["eval"]
    if len(first) < 3:
        return False
    error = np.hypot(first.std(ddof=1) / len(first) ** 0.5, score["return_std"] / score["episodes"] ** 0.5)
    return bool(run.score - first.mean() > 3 * error)


def _missed_a_loss(run: Figures, floor: Floor) -> bool:
    """Whether training met a rare loss far beyond any of the floor's episodes, which flatters the floor."""
    lowest, width = min(floor.behaviour.returns), np.ptp(floor.behaviour.returns)
    returns = run.training_returns
    is_rare = len(returns) > 0 and min(float(np.median(returns)), run.score) >= lowest
    return bool(is_rare and floor.episodes >= FEW_EPISODES and returns.min() < lowest - 5 * width < lowest)
