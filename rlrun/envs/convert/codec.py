"""Encodes spaces as plain values for a checkpoint, and decodes them: Gymnasium's, and those agents see."""

from typing import Any

from gymnasium import spaces
from gymnasium.spaces import Space

from rlrun.envs.layout import ActionParts
from rlrun.envs.multiagent import MultiAgentSpace
from rlrun.envs.onehot import OneHotSpace


def encoded(space: Space[Any]) -> dict[str, Any]:
    match space:
        case ActionParts():
            first = len(space.choices)
            return {"choices": space.choices, "low": space.low[first:], "high": space.high[first:]}
        case MultiAgentSpace():
            names = "players", "width", "common", "mask", "segments", "for_critic"
            return {name: getattr(space, name) for name in names} | {"dtype": str(space.dtype)}
        case OneHotSpace():
            return {name: getattr(space, name) for name in ("low", "high", "count", "weights", "offset")}
        case spaces.Dict():
            return {"dict": [(key, encoded(child)) for key, child in space.items()]}
        case spaces.Tuple():
            return {"tuple": list(map(encoded, space.spaces))}
        case spaces.OneOf():
            return {"one_of": list(map(encoded, space.spaces))}
        case spaces.Sequence():
            return {"sequence": encoded(space.feature_space), "stack": space.stack}
        case spaces.Box():
            return {"low": space.low, "high": space.high}
        case spaces.Discrete():
            return {"n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            return {"nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"bits": space.n if isinstance(space.n, int) else list(space.shape)}
        case spaces.Text():
            return {"text": [space.max_length, space.min_length, "".join(space.character_list)]}
    return {}  # an unknown kind of space, which the policy cannot have used


def decoded(stored: dict[str, Any]) -> Any:
    match stored:
        case {"choices": _}:
            return ActionParts(**stored)
        case {"players": _}:
            return MultiAgentSpace(**stored)
        case {"count": _}:
            return OneHotSpace(**stored)
        case {"dict": inner}:
            return spaces.Dict([(key, decoded(child)) for key, child in inner])
        case {"tuple": inner}:
            return spaces.Tuple(map(decoded, inner))
        case {"one_of": inner}:
            return spaces.OneOf(map(decoded, inner))
        case {"sequence": inner, "stack": stack}:
            return spaces.Sequence(decoded(inner), stack=stack)
        case {"low": low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype.type)
        case {"n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"nvec": nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, nvec.dtype.type, start=start)
        case {"bits": shape}:
            return spaces.MultiBinary(shape)
        case {"text": [most, least, characters]}:
            return spaces.Text(most, min_length=least, charset=characters)
    return Space()
