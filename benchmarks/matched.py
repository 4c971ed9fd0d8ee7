"""Matching settings for rlrun and for Stable-Baselines3. Off Atari, networks are 64-64 ReLU MLPs."""

from typing import Any, NamedTuple


class Matched(NamedTuple):
    envs: int
    ours: str
    theirs: dict[str, Any]


_CONTINUOUS = Matched(
    1,
    "agent.update_every=1 agent.batch_size=128 agent.warmup_steps=100 agent.replay.capacity=100000",
    {"train_freq": 1, "batch_size": 128, "learning_starts": 100, "buffer_size": 100_000},
)

MATCHED = {
    "dqn": Matched(
        32,
        "agent.update_every=32 agent.batch_size=128 agent.n_step=5 "
        "agent.warmup_steps=1000 agent.replay.capacity=400000",
        {"train_freq": 1, "batch_size": 128, "n_steps": 5, "learning_starts": 1000, "buffer_size": 400_000},
    ),
    "ppo": Matched(
        32,
        "agent.update_every=4096 agent.batch_size=256 agent.epochs=4",
        {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01},
    ),
    "a2c": Matched(32, "agent.update_every=160", {"n_steps": 5, "use_rms_prop": False, "ent_coef": 0.01}),
    "ddpg": _CONTINUOUS,
    "td3": _CONTINUOUS,
    "sac": _CONTINUOUS,
}

# With 64-64 tanh networks, and with observations and rewards normalised. Theirs are their defaults.
USUAL_PPO = Matched(
    1,
    "agent.update_every=2048 agent.batch_size=64 agent.epochs=10 agent.lr=3e-4 agent.entropy_weight=0 "
    "network.activation=tanh agent.normalise_obs=true agent.normalise_reward=true",
    {},
)

# Ours are changes to the presets, and both sides use every core.
ATARI = {
    "dqn": Matched(
        8,
        "agent.warmup_steps=100 agent.n_step=1 agent.double=false agent.replay.capacity=10000",
        {
            "train_freq": 1,
            "gradient_steps": 2,
            "batch_size": 32,
            "learning_starts": 100,
            "buffer_size": 10_000,
        },
    ),
    "ppo": Matched(8, "", {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01}),
}
