"""Trains a setting on several seeds and prints its scores: `python -m benchmarks.scores 0,1,2 env=snake`.

This is how the figures in docs/results-*.md are made.
"""

import math
import statistics
import sys
import tempfile
import time

import rlrun


def main(seeds: str, *overrides: str) -> None:
    scores, seconds = [], []
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds.split(","):
            started = time.process_time()
            result = rlrun.train(
                [f"output_dir={folder}", "tracking.video_frames=0", *overrides, f"seed={seed}"]
            )
            seconds.append(time.process_time() - started)
            score = result["eval"]
            scores.append(score["return_mean"])
            error = score["return_std"] / math.sqrt(score["episodes"])
            print(
                f"seed {seed}: {score['return_mean']:.2f} ± {error:.2f} (standard error) "
                f"from step {result['best_step']:,}; "
                f"last {result['eval_last']['return_mean']:.2f}; {score['metrics']}; {seconds[-1]:.0f} CPU s",
                flush=True,
            )
    print(
        f"{' '.join(overrides)}: median {statistics.median(scores):.2f}, "
        f"from {min(scores):.2f} to {max(scores):.2f}; "
        f"{result['steps']:,} steps, {statistics.median(seconds):.0f} CPU s a run"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
