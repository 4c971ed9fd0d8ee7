"""`python -m tests.formats.make NAME [RUN...]` stores what this version writes, for later ones to open.

Run it when the format's number goes up. It writes over nothing: a released format's fixtures are never made
again. More of them are made by running this in a copy of that release, under another NAME.
"""

import contextlib
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import rlrun
from rlrun.cli.main import main

SMALL = "train.steps=96 env.num_envs=2 eval.episodes=2 eval.every=0 tracking.every=48 tracking.video_frames=0"
SMALL += " checkpoint.every=0 checkpoint.keep=0 device=cpu threads=1"
NET = "network.hidden=[4] agent.update_every=16"
REPLAY = f"{NET} agent.warmup_steps=16 agent.batch_size=8 agent.replay.capacity=100"
MEMORY = "network.memory.size=4 agent.sequence_length=4"
GAMES = "pixelcopter pong puckworld snake waterworld bulldozer flappy_classic raycastmaze monsterkong"
OWN_ENV, OWN_AGENT = (
    "env=gym env.id=tests.formats.own:Stored",
    "agent=random agent._target_=tests.formats.own.",
)
UNEVEN = "env=pettingzoo env.id=tests.teams:Uneven env.picture_size=4"
RUNS = {
    "dqn": f"agent=dqn env=flappybird seed=2 {REPLAY}",  # on which its policy uses both actions
    "rainbow": f"agent=rainbow env=cartpole agent.atoms=5 agent.normalise_obs=true {REPLAY}",
    "pixels": f"agent=dqn env=catcher env.obs=pixels network.convs=[[2,4,4]] {REPLAY}",
    "evalues": f"agent=dqn env=mountaincar_sparse explore.network.hidden=[4] {REPLAY}",
    "rps": f"agent=dqn env=rps {REPLAY}",
    "ppo": f"agent=ppo env=acrobot agent.batch_size=8 {NET}",
    "a2c": f"agent=a2c env=pendulum {NET}",
    "reinforce": f"agent=reinforce env=cartpole env.compiled=false {NET}",
    "td3": f"agent=td3 env=pendulum {REPLAY}",
    "sac": f"agent=sac env=pendulum {REPLAY}",
    "qmix": f"agent=qmix env=rideshare agent.mixer_width=2 {REPLAY}",
    "independent": f"agent=dqn env=rideshare {REPLAY}",
    "maddpg": f"agent=maddpg env=tennis {REPLAY}",
    "q_learning": "agent=q_learning env=chain",
    "sarsa": "agent=sarsa env=gridworld explore=ucb2",
    "value_iteration": "agent=value_iteration env=bridge",
    "neat": "agent=neat env=xor agent.population=6",
    **{game: f"agent=random env={game}" for game in GAMES.split()},
    "own_agent": f"{OWN_AGENT}Averaging {OWN_ENV}Keyed-v0",
    "own_masked": f"{OWN_AGENT}Averaging {UNEVEN}",
    "multidiscrete": f"agent=ppo {OWN_ENV}Knobs-v0 agent.batch_size=8 {NET}",
    "multidiscrete_dqn": f"agent=dqn {OWN_ENV}Knobs-v0 {REPLAY}",
    "dict": f"agent=dqn {OWN_ENV}Keyed-v0 env.frame_stack=2 agent.normalise_obs=true {REPLAY}",
    "board": f"agent=ppo {OWN_ENV}Board-v0 network=mlp agent.batch_size=8 {NET}",
    "masked": f"agent=dqn {OWN_ENV}Masked-v0 {REPLAY}",
    "masked_players": f"agent=qmix {UNEVEN} agent.mixer_width=2 {REPLAY}",
    "torch_ppo": f"agent=ppo env=pendulum agent.engine=torch agent.batch_size=8 {NET} "
    "tracking.trajectories=true",
    "torch_qmix": f"agent=qmix env=rideshare agent.engine=torch agent.mixer_width=2 {REPLAY}",
    "torch_maddpg": f"agent=maddpg env=tennis agent.engine=torch agent.replay.prioritised=true {REPLAY}",
    "ddpg": f"agent=ddpg env=pendulum agent.noise=ou {REPLAY}",
    "game_by_id": f"agent=dqn env=gym env.id=rlrun/Catcher-v0 env.options.frame_stack=2 {REPLAY}",
    "no_target": f"agent=dqn env=chain ~preset explore=evalue agent.target_update=none {REPLAY}",
    # Since format 2:
    "pqn": f"agent=pqn env=cartpole agent.batch_size=8 {NET}",
    "streams": f"agent=dqn env=cartpole agent.dueling=true agent.dueling_hidden=[3] {REPLAY}",
    "drifting_sac": f"agent=sac env=pendulum agent.noise=ou {REPLAY}",
    "lstm": f"agent=ppo env=cue network=lstm agent.batch_size=8 {MEMORY} {NET}",
    "gru": f"agent=dqn env=cue network=gru agent.burn_in=2 {MEMORY} {REPLAY}",
    "self_play": f"agent=dqn env=tictactoe selfplay.snapshot_every=32 selfplay.games=2 {REPLAY}",
    "subclass": f"agent=ppo agent._target_=tests.formats.subclass.Predicting env=cartpole "
    f"agent.batch_size=8 {NET}",
    "changed": f"agent=dqn env=snake train.changes=[{{step:48,agent.gamma:0.5}}] {REPLAY}",
    "wrapped": "agent=dqn env=gym env.id=Acrobot-v1 env.wrappers=[gymnasium.wrappers.TimeAwareObservation] "
    + REPLAY,
    # Since format 3:
    "tqc": f"agent=tqc env=pendulum agent.quantiles=4 {REPLAY}",
    "mappo": f"agent=mappo env=tennis agent.batch_size=8 {NET}",
    "critic_only": f"agent=ppo {OWN_ENV}Keyed-v0 env.critic_only=[time] agent.batch_size=8 {NET}",
    "hindsight": f"agent=dqn {OWN_ENV}Goals-v0 agent.replay.hindsight=0.8 {REPLAY}",
    "sets": f"agent=dqn {OWN_ENV}Things-v0 {REPLAY}",
    "large_table": f"agent=q_learning {OWN_ENV}Numbered-v0",
    # Format 2 ignored the masks of these:
    "masked_skipping": f"agent=dqn {OWN_ENV}Masked-v0 env.frame_skip=2 {REPLAY}",
    "masked_neat": f"agent=neat {OWN_ENV}Masked-v0 agent.population=6",
    "masked_own_agent": f"{OWN_AGENT}Averaging {OWN_ENV}Masked-v0",
}


def make(place: Path, names: list[str]) -> None:
    expected = {}
    for name in names or RUNS:
        result = rlrun.train(
            [*SMALL.split(), "env.max_episode_steps=20", *RUNS[name].split(), f"name={name}"]
        )
        expected[name] = {key: result[key] for key in ("run_id", "weights_sha256", "steps")}
        expected[name] |= {"folder": Path(result["run_dir"]).name, "returns": result["eval"]["returns"]}
    whole = {"runs": expected} | ({} if names else sweep_and_checkpoint(place, expected["dqn"]["folder"]))
    for path in [*Path("outputs").rglob("*.png"), *Path("outputs").rglob("*.html")]:  # large, and never read
        path.unlink()
    with tarfile.open(place / "outputs.tar.xz", "w:xz") as stored:
        stored.add("outputs")
    (place / "expected.json").write_text(json.dumps(whole) + "\n")


def sweep_and_checkpoint(place: Path, folder: str) -> dict:
    assert (
        main(["train", "-m", *SMALL.split(), *RUNS["dqn"].split(), "agent.lr=0.01,0.02", "sweep.jobs=1"]) == 0
    )
    best = Path("outputs", "runs", folder, "checkpoints", "best.safetensors")
    shutil.copy(best, place / "checkpoint.safetensors")
    obs = np.random.default_rng(0).normal(0, 5, (30, 8)).round(2)
    return {"checkpoint": {"obs": obs.tolist(), "actions": rlrun.load_policy(best)(obs).tolist()}}


if __name__ == "__main__":
    (place := Path(__file__).resolve().with_name(sys.argv[1])).mkdir()
    sys.path.insert(0, str(Path.cwd()))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make(place, sys.argv[2:])
