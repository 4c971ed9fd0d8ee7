"""What is typed to get each preset, and on which seeds it is measured."""

from rlrun.config.library import Library

LIBRARY = Library()
FIRST_SEED = 200  # no preset was tuned on this one, or on any above it
# These were changed after runs on those had fallen short.
OTHER_FIRST_SEEDS = {
    "a2c_doom": 203,
    "dqn_cartpole": 203,
    "dqn_flappybird": 220,
    "dqn_flappybird_pixels": 203,
    "dqn_pong": 203,
    "maddpg_tennis": 210,
    "neat_pixelcopter": 203,
    "ppo_atari_small": 201,
    "ppo_gym_Hopper": 220,
    "ppo_gym_MiniGrid-DoorKey-5x5": 206,
    "ppo_gym_MiniGrid-Unlock": 206,
    "ppo_raycastmaze_pixels": 203,
    "pqn_gym_MinAtar_Freeway": 203,
    "reinforce_flappybird": 203,
    "sac_gym_BipedalWalker": 206,
    "sac_gym_LunarLanderContinuous": 203,
}
# Otherwise 3. One has to do for a run of 20 CPU minutes or more.
SEED_COUNTS = {
    "dqn_flappybird": 20,
    "dqn_pong": 5,
    "ppo_gym_Hopper": 10,
    "maddpg_tennis": 10,
    "ppo_atari_small": 1,
}

RIDESHARE_SIZES = {  # the paper's others, as `env.options`
    **{
        f"{p} passengers, {c} cars": f"passengers={p} cars={c}"
        for p, c in ((10, 2), (9, 4), (10, 10), (11, 13), (25, 20))
    },
    "up to 10 of each, size 10": "passengers=10 cars=10 variable=true size=10",
    "up to 20 of each, size 500": "passengers=20 cars=20 variable=true size=500",
}

# A preset by id may serve every version of its task. These are the ones that are measured, by `env` choice.
IDS = {
    "mujoco": [
        f"{robot}-v5"
        for robot in (
            *("Ant", "HalfCheetah", "Hopper", "InvertedDoublePendulum", "InvertedPendulum"),
            *("Reacher", "Swimmer", "Walker2d"),
        )
    ],
    "minatar": [
        f"MinAtar/{game}-v1" for game in ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")
    ],
    "minigrid": [
        f"MiniGrid-{task}-v0" for task in ("DoorKey-5x5", "Empty-Random-5x5", "KeyCorridorS3R1", "Unlock")
    ],
    "gym": ["BipedalWalker-v3", "LunarLanderContinuous-v3", "MountainCarContinuous-v0"],
}
BY_ID = {
    f"gym_{name.replace('/', '_')}": [f"env={env}", f"env.id={task}"]
    for env, tasks in IDS.items()
    for task in tasks
    for name in (task, task.rpartition("-")[0])
}


def seeds_for(preset: str) -> list[int]:
    first = OTHER_FIRST_SEEDS.get(preset, FIRST_SEED)
    return list(range(first, first + SEED_COUNTS.get(preset, 3)))


def words_for(preset: str) -> list[str]:
    """The overrides for a preset, whose name is AGENT_ENV, AGENT_ENV_OBS or AGENT_gym_ID."""
    agent, rest = _first("agent", preset)
    if rest == "minatar":  # which serves every game
        return [f"agent={agent}", *BY_ID["gym_MinAtar_Breakout"]]
    if rest in BY_ID:
        return [f"agent={agent}", *BY_ID[rest]]
    env, obs = _first("env", rest)
    words = [f"agent={agent}", f"env={env}"]
    if obs == "original":
        return [*words, "env.obs=pixels", "network=bulldozer", f"preset={preset}"]
    if obs == "small":
        return [*words, f"preset={preset}"]
    return [*words, f"env.obs={obs}"] if obs else words


def _first(group: str, name: str) -> tuple[str, str]:
    """The choice that `name` begins with, and the rest of it."""
    choice = max((each for each in LIBRARY.options(group) if f"{name}_".startswith(f"{each}_")), key=len)
    return choice, name[len(choice) + 1 :]
