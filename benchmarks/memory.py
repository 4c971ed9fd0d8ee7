"""PPO with memory, beside sb3-contrib's RecurrentPPO. `python -m benchmarks.memory STEPS` times that."""

import sys
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.rivals import in_turns, peer_speed, speed

STEPS = 30_720  # for the peer; ours has the whole budget of its preset
OURS = "agent=ppo env=cartpole_no_velocity"


def recurrent_ppo() -> Iterator[str]:
    """Steps a second on CartPole without velocities. Both have the preset's settings, and one thread."""
    ours = partial(speed, f"{OURS} preset=ppo_cartpole_no_velocity threads=1")
    yield in_turns("ppo", ours, partial(peer_speed, sys.executable, f"memory {STEPS}"))


def _theirs(steps: int) -> float:
    import gymnasium
    import torch
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)
    envs = DummyVecEnv([lambda: gymnasium.make("rlrun:rlrun/CartPoleNoVelocity-v0")] * 8)
    model = RecurrentPPO(
        "MlpLstmPolicy",
        VecNormalize(envs, gamma=0.98),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * max(left, 0),
        policy_kwargs={"lstm_hidden_size": 64, "net_arch": [64], "activation_fn": torch.nn.ReLU},
        device="cpu",
        seed=0,
    )
    started = time.perf_counter()
    model.learn(steps)
    return model.num_timesteps / (time.perf_counter() - started)


if __name__ == "__main__":
    print(_theirs(int(sys.argv[1])))
