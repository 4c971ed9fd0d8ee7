"""Trains on a task with goals until it succeeds: `python -m benchmarks.to_success SIDE TASK SEED SECONDS`.

It prints the steps, the CPU seconds without the trials, how many of those went on starting up, and whether it
got there within SECONDS. SIDE is rlrun, which has only `agent=sac` typed, or sb3.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium

EPISODES = 40  # in a trial


class Task(NamedTuple):
    id: str
    success: float
    every: int  # steps between trials


TASKS = {
    "FetchReach": Task("gymnasium_robotics:FetchReach-v4", 0.95, 500),
    "parking": Task("highway_env:parking-v0", 0.9, 2000),
}


class Trials:
    def __init__(self, task: Task, most_seconds: float) -> None:
        self.task, self.most_seconds, self.env = task, most_seconds, gymnasium.make(task.id)
        self.spent, self.tried_at, self.result = 0.0, 0, dict[str, Any]()

    def begin(self) -> None:
        self.start_up = time.process_time()

    def is_over(self, steps: int, act: Callable[[], Callable[[Any], Any]]) -> bool:
        if self.result or steps // self.task.every == self.tried_at // self.task.every:
            return bool(self.result)
        began, self.tried_at = time.process_time(), steps
        succeeded, seconds = self._succeeds(act()), began - self.spent
        self.spent += time.process_time() - began
        if succeeded or seconds > self.most_seconds:
            self.result = {
                "steps": steps,
                "seconds": seconds,
                "start_up": self.start_up,
                "succeeded": succeeded,
            }
        return bool(self.result)

    def _succeeds(self, act: Callable[[Any], Any]) -> bool:
        failures = 0
        for episode in range(EPISODES):
            obs, is_over = self.env.reset(seed=10_000 + episode)[0], False
            while not is_over:
                obs, _, terminated, truncated, info = self.env.step(act(obs))
                is_over = terminated or truncated
            failures += not info["is_success"]
            if failures > round(EPISODES * (1 - self.task.success)):
                return False
        return True


def with_rlrun(trials: Trials, seed: int) -> None:
    import rlrun

    class Watch(rlrun.Callback):
        def on_start(self, run: Any) -> None:
            trials.begin()

        def on_log(self, run: Any, metrics: dict[str, float]) -> None:
            if trials.is_over(run.steps, lambda: run.policy):
                run.stop()

    with tempfile.TemporaryDirectory() as folder:
        words = f"agent=sac env=gym env.id={trials.task.id} seed={seed} threads=1 output_dir={folder}"
        unscored = "eval.every=10000000 eval.episodes=1 tracking.video_frames=0"
        rlrun.train(f"{words} {unscored} tracking.every={trials.task.every}".split(), callbacks=[Watch()])


def with_sb3(trials: Trials, seed: int) -> None:
    """RL Zoo's recipe for FetchReach, and that of Stable-Baselines3's manual for parking."""
    import torch
    from sb3_contrib import TQC
    from stable_baselines3 import SAC, HerReplayBuffer
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    torch.set_num_threads(1)
    env: Any = DummyVecEnv([lambda: gymnasium.make(trials.task.id)])
    kind, network, scaled = SAC, {"net_arch": [256] * 3}, lambda obs: obs
    if "Fetch" in trials.task.id:
        env = VecNormalize(env, gamma=0.95)
        kind, network, scaled = TQC, {"net_arch": [64, 64], "n_critics": 1}, env.normalize_obs
    settings = {"batch_size": 256, "gamma": 0.95, "learning_rate": 1e-3, "learning_starts": 1000}
    model = kind(
        "MultiInputPolicy",
        env,
        replay_buffer_class=HerReplayBuffer,
        policy_kwargs=network,
        seed=seed,
        **settings,
    )

    def act(obs: Any) -> Any:
        return model.predict(scaled(obs), deterministic=True)[0]

    trials.begin()
    model.learn(10**7, callback=lambda *_: not trials.is_over(model.num_timesteps, lambda: act))


if __name__ == "__main__":
    side, name, seed, seconds = sys.argv[1:]
    {"rlrun": with_rlrun, "sb3": with_sb3}[side](trials := Trials(TASKS[name], float(seconds)), int(seed))
    print(json.dumps({"side": side, "task": name, "seed": int(seed)} | trials.result))
