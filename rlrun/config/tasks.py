"""Which keys of a config say what the task is. Scores can be compared only within one task."""

# These change what a return means. Others, such as env.num_envs and env.obs, change only how it is learned.
TASK_KEYS = ("name", "id", "factory", "game", "options", "rewards", "max_episode_steps", "legacy")


def is_task_key(key: str) -> bool:
    group, name, *_ = *key.lstrip("+").split("."), "name"
    return group == "env" and name in TASK_KEYS
