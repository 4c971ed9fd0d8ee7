"""The rules of simple_spread (Lowe et al., 2017): as many players as landmarks, which they should cover.

A world's state is an array of (3, players, 2): the players' places, their velocities, and the landmarks.
"""

import math

import numpy as np

from rlrun.compiler.jit import Array, kernel
from rlrun.compiler.streams import uniform

PLACES, VELOCITIES, LANDMARKS = range(3)
DIAMETER, THRUST, TICK, DAMPING = 0.3, 5.0, 0.1, 0.25
CONTACT_FORCE, CONTACT_MARGIN = 100.0, 0.001


@kernel
def scatter(worlds: Array, streams: Array, chosen: Array) -> None:
    """Starts the chosen worlds."""
    for env in np.flatnonzero(chosen):
        worlds[env] = 0
        for kind in PLACES, LANDMARKS:
            for i in range(worlds.shape[2]):
                for axis in range(2):
                    worlds[env, kind, i, axis] = uniform(streams[env], -1.0, 1.0)


@kernel
def _distance(one: Array, i: int, other: Array, j: int) -> float:
    return math.sqrt((one[i, 0] - other[j, 0]) ** 2 + (one[i, 1] - other[j, 1]) ** 2)


@kernel
def play(worlds: Array, pushes: Array, active: Array, local_ratio: float) -> Array:
    """Moves the active worlds by their (player, axis) `pushes`, from -1 to 1. Returns their rewards."""
    players = worlds.shape[2]
    rewards, forces = np.zeros((len(worlds), players)), THRUST * pushes
    for env in np.flatnonzero(active):
        places, velocities, landmarks = worlds[env, PLACES], worlds[env, VELOCITIES], worlds[env, LANDMARKS]
        for i in range(players):
            for j in range(i + 1, players):
                distance = _distance(places, i, places, j)
                depth = CONTACT_MARGIN * np.logaddexp(0, (DIAMETER - distance) / CONTACT_MARGIN)
                for axis in range(2):
                    force = CONTACT_FORCE * (places[i, axis] - places[j, axis]) / distance * depth
                    forces[env, i, axis] += force
                    forces[env, j, axis] -= force
        for i in range(players):
            for axis in range(2):  # a force changes the place only at the next step
                places[i, axis] += velocities[i, axis] * TICK
                velocities[i, axis] = velocities[i, axis] * (1 - DAMPING) + forces[env, i, axis] * TICK
        uncovered = 0.0
        for landmark in range(players):
            nearest = np.inf
            for i in range(players):
                nearest = min(nearest, _distance(places, i, landmarks, landmark))
            uncovered += nearest
        for i in range(players):
            collisions = 0
            for j in range(players):
                collisions += j != i and _distance(places, i, places, j) < DIAMETER
            rewards[env, i] = -uncovered * (1 - local_ratio) - collisions * local_ratio
    return rewards


@kernel
def observe(worlds: Array) -> Array:
    """Each player's velocity and place, the way to each landmark and other player, and their silence."""
    players = worlds.shape[2]
    obs = np.zeros((len(worlds), players, 6 * players), np.float32)
    for env in range(len(worlds)):
        for i in range(players):
            for axis in range(2):
                here = worlds[env, PLACES, i, axis]
                obs[env, i, axis], obs[env, i, 2 + axis] = worlds[env, VELOCITIES, i, axis], here
                for j in range(players):
                    obs[env, i, 4 + 2 * j + axis] = worlds[env, LANDMARKS, j, axis] - here
                    if j != i:
                        obs[env, i, 4 + 2 * (players + j - (j > i)) + axis] = (
                            worlds[env, PLACES, j, axis] - here
                        )
    return obs
