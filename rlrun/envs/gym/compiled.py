"""The Gymnasium ids of which we have a compiled batch to train on, each made as `make(count, time_limit)`."""

from collections.abc import Callable

from rlrun.envs.base import Envs
from rlrun.envs.gym.cartpole import CartPoles

COMPILED: dict[str, Callable[[int, int | None], Envs]] = {"CartPole-v1": CartPoles}
