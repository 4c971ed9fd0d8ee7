"""Times Stable-Baselines3 in a process of its own: `python -m benchmarks.peer AGENT ENV STEPS [DEVICE]`."""

import os
import sys
import time
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from benchmarks.matched import ATARI, MATCHED, USUAL_PPO

GYM_IDS = {"cartpole": "CartPole-v1", "pendulum": "Pendulum-v1"}


class OriginalFlappyBird(gymnasium.Env[Any, Any]):
    """The thinnest wrapper there can be around PLE's game."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (8,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self) -> None:
        os.environ["SDL_VIDEODRIVER"] = "dummy"
        from ple import PLE
        from ple.games.flappybird import FlappyBird

        self.game = FlappyBird()
        self.runner = PLE(self.game, display_screen=False)
        self.keys = self.runner.getActionSet()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.runner.reset_game()
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = self.runner.act(self.keys[action])
        return self._observe(), reward, self.runner.game_over(), False, {}

    def _observe(self) -> Any:
        return np.array(list(self.game.getGameState().values()), np.float32) / 256


def on_pong(agent: str, device: str) -> Any:
    import ale_py  # noqa: F401

    envs = make_atari_env("PongNoFrameskip-v4", ATARI[agent].envs, seed=0)
    return getattr(sb3, agent.upper())(
        "CnnPolicy", VecFrameStack(envs, 4), device=device, seed=0, **ATARI[agent].theirs
    )


def on_halfcheetah() -> Any:
    torch.set_num_threads(1)
    envs = VecNormalize(DummyVecEnv([lambda: gymnasium.make("HalfCheetah-v5")] * USUAL_PPO.envs))
    return sb3.PPO("MlpPolicy", envs, device="cpu", seed=0, **USUAL_PPO.theirs)


def with_mlp(agent: str, env: str) -> Any:
    torch.set_num_threads(1)  # its fastest with networks this small
    matched = MATCHED[agent]
    make = OriginalFlappyBird if env == "flappybird" else lambda: gymnasium.make(GYM_IDS[env])
    noise = (
        {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1))} if agent in ("ddpg", "td3") else {}
    )
    network = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}
    return getattr(sb3, agent.upper())(
        "MlpPolicy",
        DummyVecEnv([make] * matched.envs),
        policy_kwargs=network,
        device="cpu",
        seed=0,
        **matched.theirs,
        **noise,
    )


def steps_per_second(agent: str, env: str, steps: int, device: str = "cpu") -> float:
    if env == "halfcheetah":
        model = on_halfcheetah()
    else:
        model = on_pong(agent, device) if env == "atari" else with_mlp(agent, env)
    started = time.perf_counter()
    model.learn(steps)
    return model.num_timesteps / (time.perf_counter() - started)


if __name__ == "__main__":
    print(steps_per_second(sys.argv[1], sys.argv[2], int(sys.argv[3]), *sys.argv[4:]))
