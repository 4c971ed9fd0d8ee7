"""The Gymnasium ids of our environments. Importing rlrun registers them, so nothing heavy is imported."""

from typing import NamedTuple

import gymnasium
from gymnasium.envs.registration import WrapperSpec


class Entry(NamedTuple):
    """A game's time limit, and the defaults in which its file in conf/env differs from the others."""

    max_frames: int
    obs: str = "features"
    pixel_size: int | None = None


GAMES = {
    "FlappyBird": Entry(40_000, pixel_size=84),
    "Catcher": Entry(5000),
    "Pixelcopter": Entry(5000),
    "Pong": Entry(5000),
    "PuckWorld": Entry(1000),
    "Snake": Entry(5000),
    "WaterWorld": Entry(1000),
    "RaycastMaze": Entry(1000, "pixels", 48),
    "MonsterKong": Entry(2000, "pixels", 84),
}

WORLDS = {
    "GridWorld": "rlrun.games.gridworld.GridWorld",
    "Chain": "rlrun.games.corridors.Chain",
    "FlippingChain": "rlrun.games.corridors.FlippingChain",
    "Bridge": "rlrun.games.corridors.Bridge",
}


def class_path(name: str) -> str:
    return f"rlrun.games.{name.lower()}.{name}"


def register_games() -> None:
    for name, entry in GAMES.items():
        gymnasium.register(
            f"rlrun/{name}-v0",
            entry_point="rlrun.envs.builtin.registered:SingleGame",
            vector_entry_point="rlrun.envs.builtin.registered:VectorGame",
            max_episode_steps=entry.max_frames,
            kwargs={"name": name},
        )
    gymnasium.register("rlrun/XOR-v0", "rlrun.games.xor:XOR")
    gymnasium.register("rlrun/Cue-v0", "rlrun.games.cue:Cue")
    gymnasium.register(
        "rlrun/CartPoleNoVelocity-v0",
        "gymnasium.envs.classic_control:CartPoleEnv",
        max_episode_steps=500,
        additional_wrappers=(
            WrapperSpec("HideEntries", "rlrun.envs.gym.wrappers:HideEntries", {"entries": [1, 3]}),
        ),
    )
    for name, path in WORLDS.items():
        gymnasium.register(f"rlrun/{name}-v0", "rlrun.envs.builtin.world:SingleWorld", kwargs={"game": path})
    gymnasium.register(
        "rlrun/MountainCarSparse-v0", "rlrun.games.mountaincar:SparseMountainCar", max_episode_steps=1000
    )
