"""PLE's conventions for actions and rewards, which our games share."""

from collections.abc import Iterable

from rlrun.errors import UserError, suggest

ALE_ACTIONS = 6


def padded_actions(names: tuple[str, ...], ale_actions: bool) -> tuple[str, ...]:
    """A game's own actions, followed by as many no-ops as `env.ale_actions` asks for."""
    if ale_actions and len(names) > ALE_ACTIONS:
        raise UserError(
            f"env.ale_actions=true allows six actions, and this game has {len(names)}. Set it to false."
        )
    return names + ("noop",) * (ALE_ACTIONS - len(names)) if ale_actions else names


def refuse_unknown_rewards(given: Iterable[str], known: Iterable[str]) -> None:
    for key in (f"env.rewards.{name}" for name in given if name not in known):
        raise UserError(f"{key} is not a reward. {suggest(key, [f'env.rewards.{name}' for name in known])}")
