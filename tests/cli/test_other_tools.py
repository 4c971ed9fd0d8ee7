"""A key of Stable-Baselines3 or CleanRL gets rlrun's name for it."""

import re

import pytest

from docs import other_tools
from rlrun.config.layers import flattened, is_within
from rlrun.config.library import Library
from rlrun.config.other_tools import EQUIVALENTS

ADVICE = {
    "agent.learning_rate=1e-3": "rlrun calls it agent.lr.",
    "total_timesteps=1000": "rlrun calls it train.steps.",
    "gamma=0.9": "rlrun calls it agent.gamma.",
    "agent.replay.buffer_size=10": "rlrun calls it agent.replay.capacity.",
    "agent.policy_kwargs.net_arch=[8]": "rlrun calls it network.hidden.",
    "agent=dqn agent.n_steps=3": "setting. rlrun calls it agent.n_step.",
    "agent=ppo agent.n_steps=128": "setting. rlrun calls it agent.update_every. rlrun counts the steps",
    "agent=ppo agent.ent_coef=0": "setting. rlrun calls it agent.entropy_weight.",
    "agent=sac env=pendulum agent.ent_coef=0.1": "setting. rlrun calls it agent.temperature.",
    "agent=ppo agent.clip_range=0.1": "rlrun calls it schedule.clip.start.",
    "agent=ppo agent.target_kl=0.1": "rlrun has no such key. Every epoch is run.",
    "agent=ppo agent.buffer_size=10": "agent.replay.capacity, which cannot be set here either.",
    "agent=ppo agent.tau=1": "Only other agents have it.",
    "train.num_steps=3": "Did you mean train.steps?",
    "env.n_envs=3": "env.num_envs",
    "ent_coef=0": "For PPO, A2C and PQN, rlrun calls it agent.entropy_weight.",
    "-m agent.learning_rate=1e-3,1e-4": "rlrun calls it agent.lr.",
    "--learning-rate 1e-3": "Settings are typed as KEY=VALUE. rlrun calls it agent.lr.",
    "env.options.gamma=1": "Did you mean env.options.",
}


@pytest.mark.parametrize("typed", ADVICE)
def test_the_message_names_our_key(cli, typed):
    assert ADVICE[typed] in cli("train", *typed.split(), status=2)


@pytest.mark.slow
def test_every_key_that_the_table_names_exists():
    choices = ["agent=dqn", "agent=ppo", "agent=sac", "agent=td3", "env=gym", "network=lstm"]
    keys = {key for choice in choices for key in flattened(Library().unresolved([choice]))}
    rows = [row for rows in EQUIVALENTS.values() for row in rows]
    named = {row.key for row in rows} | {
        key for row in rows for key in re.findall(r"\w+\.[\w.]*\w", row.note)
    }
    missing = {name for name in named if not any(is_within(key, name) for key in keys)}
    assert missing == {"", "network._target_"}  # no key, and the one that only users' files have


def test_the_page_is_current():
    assert other_tools.PAGE.read_text(encoding="utf-8") == other_tools.page(), "run `make docs`"
