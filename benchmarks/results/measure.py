"""Trains one preset on the reported seeds, and plays its environment at random."""

import functools
import json
import os
import tempfile
from typing import Any

import rlrun
from benchmarks.results.cases import RIDESHARE_SIZES, seeds_for, words_for
from rlrun.training.building.check import check
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate

TOO_LONG = ("atari", "retro", "mario", "bulldozer_original")  # well over ten minutes a run
BRIEFLY = "train.steps=2048 eval.every=0 eval.episodes=1 env.max_episode_steps=100 checkpoint.every=0"


def measure(preset: str) -> dict[str, Any]:
    words = words_for(preset)
    values = compose(words).values
    assert values["preset"] == preset, f"{words} takes the preset {values['preset']}"
    if preset.endswith(TOO_LONG):
        no_warm_up = ["agent.warmup_steps=64"] * ("warmup_steps" in values["agent"])
        result = _train([*words, *BRIEFLY.split(), *no_warm_up])
        return {"budget": values["train"]["steps"], "steps_per_second": round(result["steps_per_second"], 1)}
    seeds = seeds_for(preset)
    runs = [_train([*words, f"seed={seed}"]) for seed in seeds]
    more = {name: [run["more"][name] for run in runs] for name in runs[0]["more"]}
    if preset.endswith("_cue"):
        forgetful = [_train([*words, "network=mlp", f"seed={seed}"]) for seed in seeds]
        more["score without memory"] = [run["eval"]["return_mean"] for run in forgetful]
    for size, options in RIDESHARE_SIZES.items() if preset == "ppo_rideshare_queue" else ():
        city = [f"env.options.{option}" for option in options.split()]
        baseline = _duration(["agent=round_robin", "env=rideshare", *city])
        name = f"duration with {size} (round robin: {baseline:,})"
        more[name] = [_duration([*words, *city, f"seed={seed}"]) for seed in seeds]
    return {
        "seeds": seeds,
        "scores": [round(run["eval"]["return_mean"], 4) for run in runs],
        "steps": [run["steps"] for run in runs],
        "seconds": [round(run["cpu_seconds"], 1) for run in runs],
        **({"solved": [bool(run["solved"]) for run in runs]} if "solved" in runs[0] else {}),
        **({"more": more} if more else {}),
        "random": _random_play(json.dumps(values["env"]), max(values["eval"]["episodes"], 100)),
    }


def _duration(words: list[str]) -> int:
    return round(_train(words)["eval"]["metrics"]["duration"])


def _train(words: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        before = sum(os.times()[:4])  # with the emulators' processes, which have ended when the run has
        result = rlrun.train(
            [*words, "threads=1", "device=cpu", "tracking.video_frames=0", f"output_dir={folder}"]
        )
        result |= {"cpu_seconds": sum(os.times()[:4]) - before, "more": {}}
        if "opponent" in result["eval"]:
            from benchmarks.results import boards

            result["more"] = boards.figures(
                result["preset"], rlrun.load_policy(result["run_dir"]), result["eval"]
            )
        if result["preset"] == "dqn_flappybird":  # whose usual games are too short to tell good birds apart
            longer = rlrun.evaluate(result["run_dir"], ["env.max_episode_steps=400000", "threads=1"])
            result["more"] = {"score in 400,000 frames": round(longer["return_mean"])}
        if result["preset"] == "dqn_pong":  # whose usual games are cut long before 11 points
            full = rlrun.evaluate(result["run_dir"], ["env.max_episode_steps=1000000", "threads=1"])
            result["more"] = {
                "points won in a full match": round(full["metrics"]["points_won"], 2),
                "points lost in a full match": round(full["metrics"]["points_lost"], 2),
            }
        if "monsterkong" in str(result["preset"]):
            result["more"] = {"coins": round(result["eval"]["metrics"]["score"], 2)}
        return result


@functools.cache
def _random_play(env: str, episodes: int) -> float:
    config = check(compose(["agent=random", f"eval.episodes={episodes}"]).values | {"env": json.loads(env)})
    return round(evaluate(config.agent.Policy(config.setup), config)["return_mean"], 4)
