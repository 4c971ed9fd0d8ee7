"""Finds an environment's action mask, and reads each form that a mask can take."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space

from rlrun.compiler.jit import Array
from rlrun.errors import RunError

MASK = "action_mask"
MaskSource = Literal["observation", "info", "method"]
MASK_PLACES: dict[MaskSource, str] = {
    "observation": "the observation",
    "info": "info",
    "method": "action_masks()",
}


def mask_method(env: Any) -> Callable[[], Any] | None:
    method = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
    return method if callable(method) else None


def mask_of(env: Any, obs: Any, info: Any, source: MaskSource) -> Any:
    """Returns the action mask from the place that `source` names, or None if there is none there."""
    if source == "method":
        return (method := mask_method(env)) and method()
    holder = obs if source == "observation" else info
    return holder.get(MASK) if isinstance(holder, Mapping) else None


def refuse_late_mask(info: Any) -> None:
    """Stops the run if `info` has a mask. Call it only if no mask was found before the run."""
    if mask_of(None, None, info, "info") is not None:
        raise RunError(
            "the environment gave an action mask in info, and it had none in its first steps. "
            "To use the mask, train with env.mask=info. To ignore it, add env.mask=off"
        )


def read_mask(mask: Any, space: Space[Any], options_in: Callable[[Space[Any]], int]) -> Array:
    """Reads a mask as a flag for each option of each choice in `space`.

    The mask may hold those flags, in one row or nested, or have the form that `space.sample(mask=)` takes.
    """
    if mask is None or mask is True:
        return np.ones(options_in(space), np.bool_)
    if (parts := _by_part(mask, space)) is not None:
        return np.concatenate([read_mask(part, child, options_in) for part, child in parts])
    values, wanted = _in_one_row(mask), options_in(space)
    if isinstance(space, spaces.MultiBinary) and 2 * len(values) == wanted:
        # Booleans would more likely mean "may be set", which is not what Gymnasium makes of a 1.
        if values.dtype == np.bool_ or not np.isin(values, (0, 1, 2)).all():
            raise ValueError(
                "each bit of a MultiBinary action needs 0 or 1 to fix its value, or 2 to leave it free"
            )
        return np.column_stack([values != 1, values != 0]).ravel()
    if len(values) != wanted:
        raise ValueError(f"it has {len(values)} flags, and the actions have {wanted} options")
    if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and not (values >= 0).all()):
        raise ValueError("its flags should be 1 for an action that is allowed, and 0 for one that is not")
    return values != 0


def _by_part(mask: Any, space: Space[Any]) -> list[tuple[Any, Space[Any]]] | None:
    """Pairs each part of a nested mask with its space. Returns None unless the two are nested alike."""
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping):
        # A vector environment adds `_key` beside each key of its info.
        if unknown := [key for key in mask if key not in space.spaces and not str(key).startswith("_")]:
            raise ValueError(f"its key {unknown[0]!r} is not a part of the action")
        return [(mask.get(key), child) for key, child in space.items()]
    if isinstance(space, spaces.Tuple) and _is_nested(mask) and len(mask) == len(space):
        return list(zip(mask, space, strict=True))
    return None


def _is_nested(mask: Any) -> bool:
    if isinstance(mask, np.ndarray):
        return mask.dtype == object
    return isinstance(mask, list | tuple) and not all(map(np.isscalar, mask))


def _in_one_row(mask: Any) -> Array:
    if not (isinstance(mask, Mapping) or _is_nested(mask)):
        return np.ravel(mask)
    parts = mask.values() if isinstance(mask, Mapping) else mask
    return np.concatenate([np.zeros(0, np.bool_), *(_in_one_row(part) for part in parts if part is not None)])
