"""Our defaults beside Stable-Baselines3's, at equal steps, on Gymnasium tasks with any preset dropped.

Both sides score their last policy, greedily, on the same episodes.
"""

import collections
import statistics
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

import rlrun
from benchmarks.plants import Plant
from rlrun.compiler.streams import derive_seeds

SEEDS, LATER_SEEDS = (200, 201, 202), (203, 204, 205)
CHANGED = ("CartPole", "LunarLander", "Acrobot", "StockRoom", "ServerFarm")  # after the first seeds were seen
EPISODES = collections.defaultdict(lambda: 100, {"Blackjack-v1": 10_000})  # luck decides most of a hand
STEPS = {"ppo": 51_200, "dqn": 50_000, "sac": 10_000}
TUNED_ON = (
    "CartPole-v1",
    "LunarLander-v3",
    "FrozenLake-v1",
    "Acrobot-v1",
    "Pendulum-v1",
    "Hopper-v5",
    "Pusher-v5",
    "Reacher-v5",
    "InvertedDoublePendulum-v5",
    "Taxi-v4",
    "Walker2d-v5",
)
UNSEEN = ("Blackjack-v1", "HalfCheetah-v5", "Humanoid-v5")


def ours(agent: str, task: str, seed: int) -> float:
    words = f"agent={agent} env=gym env.id={task} ~preset train.steps={STEPS[agent]} seed={seed}"
    words += f" eval.every=0 eval.episodes={EPISODES[task]} threads=1 device=cpu tracking.video_frames=0"
    with tempfile.TemporaryDirectory() as folder:
        return rlrun.train([*words.split(), f"output_dir={folder}"])["eval"]["return_mean"]


def theirs(agent: str, task: str, seed: int) -> float:
    import stable_baselines3 as sb3
    import torch

    torch.set_num_threads(1)
    env = gymnasium.make(task)
    if isinstance(env.observation_space, gymnasium.spaces.Tuple):  # which it does not take
        env = gymnasium.wrappers.FlattenObservation(env)
    model = getattr(sb3, agent.upper())("MlpPolicy", env, seed=seed, device="cpu").learn(STEPS[agent])
    return mean_return(env, lambda obs: model.predict(obs, deterministic=True)[0], EPISODES[task])


def mean_return(env: gymnasium.Env[Any, Any], act: Callable[[Any], Any], episodes: int = 100) -> float:
    returns = []
    for episode_seed in derive_seeds(0, "final", episodes):
        (obs, _), total, over = env.reset(seed=episode_seed), 0.0, False
        while not over:
            action = np.asarray(act(obs))
            obs, reward, terminated, truncated, _ = env.step(action if action.ndim else action.item())
            total, over = total + float(reward), terminated or truncated
        returns.append(total)
    return statistics.mean(returns)


def side_by_side(task: str) -> Iterator[str]:
    is_discrete = isinstance(gymnasium.make(task).action_space, gymnasium.spaces.Discrete)
    for agent in "ppo", "dqn" if is_discrete else "sac":
        seeds = LATER_SEEDS if any(name in task for name in CHANGED) else SEEDS
        sides = [ours(agent, task, seed) for seed in seeds], [theirs(agent, task, seed) for seed in SEEDS]
        each = (f"{statistics.mean(side):.4g} ({'; '.join(f'{x:.4g}' for x in side)})" for side in sides)
        yield f"{task} {agent}: {' against '.join(each)}"


def scores() -> Iterator[str]:
    """Mean returns over three seeds: rlrun's defaults, against Stable-Baselines3's. Two hours."""
    for task in TUNED_ON + UNSEEN:
        yield from side_by_side(task)


def in_physical_units() -> Iterator[str]:
    """Default settings on six control problems, beside random play and a scripted controller. An hour."""
    for plant in Plant.__subclasses__():
        env = plant()
        env.action_space.seed(0)
        floor = mean_return(env, lambda _, space=env.action_space: space.sample())  # type: ignore[misc]
        yield f"{plant.__name__}: random {floor:.4g}, controller {mean_return(env, env.controller):.4g}"
        yield from side_by_side(f"benchmarks.plants:{plant.__name__}-v0")
