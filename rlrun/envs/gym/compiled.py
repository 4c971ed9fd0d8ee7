"""The Gymnasium ids of which we have a compiled batch to train on.

The batches stand in `envs/builtin/`, which uses this folder. So they are named, as a config names a game.
"""

import pkgutil
from collections.abc import Callable
from functools import partial

from rlrun.envs.base import Envs
from rlrun.envs.gym.interface import Interface
from rlrun.games.minatar.ids import IDS


def _cartpole(count: int, limit: int | None, _: Interface) -> Envs:
    return pkgutil.resolve_name("rlrun.envs.builtin.cartpole:CartPoles")(count, limit)


def _minatar(env_id: str, count: int, limit: int | None, interface: Interface) -> Envs:
    return pkgutil.resolve_name("rlrun.envs.builtin.minatar:MinAtarEnvs")(env_id, count, limit, interface)


# Each is made as `make(count, time_limit, interface)`.
COMPILED: dict[str, Callable[[int, int | None, Interface], Envs]] = {
    "CartPole-v1": _cartpole,
    **{env_id: partial(_minatar, env_id) for env_id in IDS},
}
IN_LEGACY = {"CartPole-v1"}  # runs of format 1 trained on the others' own environments, and keep to those
