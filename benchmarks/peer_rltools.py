"""Times RLtools on Pendulum: `python -m benchmarks.peer_rltools AGENT WIDTH BATCH STEPS THREADS`.

It prints its steps a second, compiling left out.
"""

import os
import sys
import time
from typing import Any

os.environ["RL_TOOLS_FORCE_MKL"] = "1"  # without MKL it would fall back to slower code

import gymnasium
import numpy as np
import rltools


def pendulum() -> Any:
    env = gymnasium.wrappers.RescaleAction(gymnasium.make("Pendulum-v1"), np.float32(-1), np.float32(1))
    env.reset(seed=0)
    return env


if __name__ == "__main__":
    agent, (width, batch, steps) = sys.argv[1], map(int, sys.argv[2:5])
    os.environ["MKL_NUM_THREADS"] = sys.argv[5]
    settings = {"HIDDEN_DIM": width, "BATCH_SIZE": batch}
    settings = {f"{net}_{name}": value for net in ("ACTOR", "CRITIC") for name, value in settings.items()}
    learner = getattr(rltools, agent.upper())(
        pendulum, enable_evaluation=False, interface_name=f"w{width}", STEP_LIMIT=steps, **settings
    )
    state, started = learner.State(0), time.perf_counter()
    while not state.step():
        pass
    print(steps / (time.perf_counter() - started))
