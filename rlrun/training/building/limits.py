"""Refuses sizes that are allowed one by one, but that together would exhaust a machine."""

import math

from rlrun.envs.layout import Layout
from rlrun.envs.spec import EnvSpec
from rlrun.errors import UserError
from rlrun.networks.spec import Layers, NetworkSpec

MOST_WEIGHTS = 10**8
MOST_REPLAY_BYTES = 10**12  # a run also checks replay against its machine's memory
MOST_IN_A_PASS = 10**9  # the most inputs and dense-layer outputs, over all rows of one batch


def check_sizes(settings: object, network: NetworkSpec, layout: Layout, env: EnvSpec) -> None:
    per_row = math.prod(layout.flat_shape)
    capacity = getattr(getattr(settings, "replay", None), "capacity", 0)
    most = MOST_REPLAY_BYTES * (env.frame_stack or 1) // (math.prod(layout.shape) * layout.dtype.itemsize)
    if isinstance(capacity, int) and capacity > most:
        raise UserError(
            f"agent.replay.capacity={capacity}: the limit is {most:,}, which takes 1 TB of memory."
        )
    if isinstance(network, Layers):
        per_row += sum(network.hidden)
        slots = math.prod(layout.frames) * sum(layout.parts[name].shape[0] for name in layout.sets)
        per_row += 2 * network.thing_width * slots
        if (weights := network.weights(layout.of_a_player().in_segments())) > MOST_WEIGHTS:
            raise UserError(
                f"network.hidden={list(network.hidden)}: this network has {weights:,} weights, "
                f"and the limit is {MOST_WEIGHTS:,}."
            )
    rows = {"env.num_envs": env.num_envs, "agent.batch_size": getattr(settings, "batch_size", 1)}
    if not hasattr(settings, "replay"):  # a rollout goes through the network whole
        rows["agent.update_every"] = getattr(settings, "update_every", 1)
    for key, count in rows.items():
        if isinstance(count, int) and count * per_row > MOST_IN_A_PASS:
            raise UserError(
                f"{key}={count}: for this observation and network the limit is {MOST_IN_A_PASS // per_row:,}."
            )
