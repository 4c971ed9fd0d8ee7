"""The Gymnasium and PettingZoo ids that have a compiled batch to train on.

The batches are in `envs/builtin/`, which imports this folder. So they are looked up by name, not imported.
"""

import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from rlrun.envs.base import Envs
from rlrun.envs.convert.converter import Converter
from rlrun.envs.spaces import Spaces
from rlrun.games.minatar.ids import IDS

SPREAD, SPREAD_OPTIONS = "mpe/simple_spread-v4", {"N", "local_ratio", "max_cycles", "continuous_actions"}


def simple_spread(count: int, limit: int | None, converter: Converter, options: Mapping[str, Any]) -> Envs:
    return pkgutil.resolve_name("rlrun.envs.builtin.simple_spread:SpreadEnvs")(
        count, limit, converter, options
    )


def _cartpole(count: int, limit: int | None, _: Spaces) -> Envs:
    return pkgutil.resolve_name("rlrun.envs.builtin.cartpole:CartPoles")(count, limit)


def _minatar(env_id: str, count: int, limit: int | None, spaces: Spaces) -> Envs:
    return pkgutil.resolve_name("rlrun.envs.builtin.minatar:MinAtarEnvs")(env_id, count, limit, spaces)


# Each is made as `make(count, time_limit, spaces)`.
COMPILED: dict[str, Callable[[int, int | None, Spaces], Envs]] = {
    "CartPole-v1": _cartpole,
    **{env_id: partial(_minatar, env_id) for env_id in IDS},
}
