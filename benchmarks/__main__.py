"""`python -m benchmarks [PART...]`. Run it on an idle machine, with the original PLE on PYTHONPATH."""

import sys

from benchmarks import (
    commands,
    costs,
    defaults,
    engine,
    findings,
    games,
    goals,
    memory,
    outside,
    pixels,
    recorded,
    rivals,
    starting,
    stopping,
    sweeps,
    tables,
    training,
)

PARTS = {
    "dqn": training.dqn,
    "release": engine.built_in,
    "layers": engine.layers,
    "wide": engine.wide,
    "changes": engine.changes,
    "evaluation": rivals.evaluation,
    "jax": rivals.all_jax,
    "rltools": rivals.rltools,
    "mujoco": rivals.mujoco,
    "compiled": training.compiled_engine,
    "start": starting.start,
    "first": starting.first_run,
    "loss": starting.new_loss,
    "stop": stopping.prompt_stop,
    "scale": starting.scale,
    "command": costs.whole_command,
    "commands": commands.every_command,
    "torch": training.torch_engine,
    "memory": memory.recurrent_ppo,
    "atari": pixels.atari,
    "cuda": pixels.cuda,
    "bfloat16": pixels.bfloat16,
    "patches": pixels.equal_patches,
    "workers": outside.workers,
    "outside": outside.scores,
    "defaults": defaults.scores,
    "units": defaults.in_physical_units,
    "house": recorded.house,
    "logs": recorded.mujoco,
    "bird": recorded.bird,
    "rare": recorded.rare_reward,
    "estimates": recorded.estimates,
    "iql": recorded.speed,
    "bits": goals.bit_flip,
    "hindsight": goals.beside_sb3,
    "crowd": goals.crowd,
    "ferry": goals.ferry,
    "tqc": goals.tqc,
    "tables": tables.reading,
    "mistakes": findings.planted_mistakes,
    "sound": findings.sound_runs,
    "games": games.frame_rates,
    "jobs": costs.short_jobs,
    "sweep": sweeps.busy_cores,
    "overhead": sweeps.overhead,
    "pruning": sweeps.pruning,
    "pbt": sweeps.population,
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"No such part: {', '.join(unknown)}. Choose from: {', '.join(PARTS)}.")
for name in sys.argv[1:] or PARTS:
    print(f"\n{name}: {PARTS[name].__doc__}")
    for line in PARTS[name]():
        print(f"  {line}", flush=True)
