"""How often findings name a planted mistake, and how seldom they find fault with a sound run."""

import json
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import rlrun
from benchmarks.results.cases import words_for
from rlrun.diagnosis.kinds import HARMLESS
from rlrun.training.building.compose import compose
from rlrun.training.examination import before_training

SEED = 600  # the levels were set on seeds 300, 400 and 500


def plant(name: str, steps: int) -> str:
    return f"env=gym env.id=benchmarks.plants:{name}-v0 train.steps={steps}"


def slip(name: str, steps: int) -> str:
    return f"env=gym env.factory=benchmarks.slips:{name} train.steps={steps}"


def inside(wrapper: str) -> str:
    return f"env.wrappers=[benchmarks.slips.{wrapper}]"


def hiding(*entries: int) -> str:
    return f"env.wrappers=[{{_target_:rlrun.HideEntries,entries:[{','.join(map(str, entries))}]}}]"


# Each with the kind that should come first.
WHILE_TUNING = [
    ("rate_too_large", "agent=dqn env=cartpole agent.lr=0.3 train.steps=60000"),
    ("rate_too_large", "agent=ppo env=cartpole agent.lr=0.3"),
    ("rate_too_large", "agent=sac env=pendulum agent.lr=0.3"),
    ("rate_too_small", "agent=dqn env=catcher agent.lr=1e-9"),
    ("rate_too_small", "agent=ppo env=pendulum agent.lr=1e-9"),
    ("rate_too_small", "agent=ppo env=cartpole agent.optimiser=sgd agent.lr=1e-5"),
    ("warm_up", "agent=dqn env=cartpole train.steps=800"),
    ("warm_up", "agent=td3 env=pendulum agent.warmup_steps=100000"),
    ("warm_up", "agent=ppo env=catcher agent.update_every=400000"),
    ("still_improving", "agent=ppo env=snake train.steps=60000"),
    ("short_horizon", "agent=dqn env=cartpole agent.gamma=0.5 train.steps=60000"),
    ("short_horizon", "agent=sac env=pendulum agent.gamma=0.5"),
    ("needs_memory", f"agent=ppo env=gym env.id=CartPole-v1 ~preset {hiding(1, 3)} train.steps=50000"),
    ("needs_memory", "agent=ppo env=cue network=mlp"),
    ("unscaled", f"agent=ppo {plant('Tank', 30000)} auto_defaults=false"),
    ("unscaled", f"agent=dqn {plant('StockRoom', 30000)} auto_defaults=false"),
    ("greedy_is_worse", f"agent=ppo {slip('Turnstiles', 20000)}"),
    ("ends_episodes", f"agent=ppo {slip('Crane', 30000)}"),
    ("no_reward", f"agent=dqn {plant('ServerFarm', 5000)} {inside('DropsReward')}"),
    ("reward_ignores_action", f"agent=ppo {plant('Tank', 10000)} {inside('DropsAction')}"),
    ("constant_observation", f"agent=ppo {plant('Battery', 20000)} {inside('FreezesObservation')}"),
    ("impossible_values", "agent=dqn env=cartpole agent.gamma=1 agent.target_update=none train.steps=60000"),
    (
        "no_reward",
        "agent=q_learning env=gym env.id=FrozenLake8x8-v1 schedule.epsilon.start=0.02 train.steps=20000",
    ),
    ("collapse", "agent=a2c env=cartpole agent.lr=0.015 schedule.lr.shape=constant"),
    ("rate_too_large", f"agent=td3 {plant('Motor', 8000)} agent.lr=0.1"),
    ("rate_too_large", "agent=pqn env=catcher agent.lr=0.5 train.steps=300000"),
    ("rate_too_small", f"agent=dqn {plant('ServerFarm', 20000)} agent.lr=1e-7"),
    ("rate_too_small", "agent=reinforce env=cartpole agent.lr=3e-6"),
    ("warm_up", f"agent=sac {plant('Dosing', 6000)} agent.warmup_steps=10000"),
    ("still_improving", "agent=dqn env=pixelcopter train.steps=100000"),
    ("still_improving", "agent=ppo env=gym env.id=Hopper-v5 ~preset train.steps=15000"),
    ("short_horizon", "agent=a2c env=flappybird agent.gamma=0.7 train.steps=1000000"),
    ("short_horizon", f"agent=ppo {plant('Tank', 60000)} {inside('PaysAtTheEnd')} agent.gamma=0.8"),
    ("needs_memory", f"agent=td3 env=gym env.id=Pendulum-v1 ~preset {hiding(2)} train.steps=15000"),
    ("needs_memory", f"agent=dqn env=gym env.id=CartPole-v1 ~preset {hiding(1, 3)} train.steps=30000"),
    ("unscaled", f"agent=sac {plant('Dosing', 8000)} auto_defaults=false"),
    ("unscaled", f"agent=a2c {plant('Motor', 60000)} auto_defaults=false"),
    ("greedy_is_worse", f"agent=reinforce {slip('Turnstiles', 40000)}"),
    ("ends_episodes", f"agent=td3 {slip('Crane', 6000)} env.options.fine=0.8"),
    ("reward_ignores_action", f"agent=dqn {plant('StockRoom', 8000)} {inside('DropsAction')}"),
    ("rate_too_large", "agent=dqn env=snake agent.lr=0.2 train.steps=300000"),
    ("rate_too_large", f"agent=ppo {plant('Tank', 30000)} agent.lr=0.5"),
    ("rate_too_large", "agent=ddpg env=pendulum agent.lr=1"),
    ("rate_too_small", "agent=a2c env=catcher agent.lr=1e-8"),
    ("rate_too_small", f"agent=td3 {plant('Tank', 6000)} agent.lr=1e-6"),
    ("rate_too_small", "agent=pqn env=cartpole schedule.lr.start=0.0001 train.steps=200000"),
    ("warm_up", "agent=dqn env=catcher agent.warmup_steps=1000000"),
    ("warm_up", f"agent=ppo {plant('ServerFarm', 1000)}"),
    ("still_improving", f"agent=ppo {plant('Motor', 6000)}"),
    ("still_improving", "agent=dqn env=flappybird train.steps=80000"),
    ("short_horizon", "agent=ppo env=catcher agent.gamma=0.3"),
    ("short_horizon", "agent=dqn env=mountaincar agent.gamma=0.6"),
    (
        "needs_memory",
        f"agent=ppo env=gym env.id=InvertedPendulum-v5 ~preset {hiding(2, 3)} train.steps=30000",
    ),
    ("needs_memory", "agent=a2c env=cue network=mlp"),
    ("unscaled", f"agent=td3 {plant('Tank', 6000)} auto_defaults=false"),
    ("unscaled", f"agent=dqn {plant('ServerFarm', 20000)} agent.normalise_obs=false"),
    ("greedy_is_worse", f"agent=a2c {slip('Turnstiles', 20000)}"),
    ("ends_episodes", f"agent=sac {slip('Crane', 5000)} env.options.fine=1.2"),
    (
        "impossible_values",
        "agent=dqn env=gym env.id=Acrobot-v1 ~preset agent.gamma=1 agent.tau=1 train.steps=30000",
    ),
    ("constant_observation", f"agent=dqn {plant('ServerFarm', 8000)} {inside('FreezesObservation')}"),
]
AFTERWARDS = [
    ("rate_too_large", "agent=a2c env=catcher agent.lr=0.4"),
    ("rate_too_large", "agent=dqn env=puckworld agent.lr=0.1"),
    ("rate_too_large", f"agent=sac {plant('Tank', 4000)} agent.lr=0.2"),
    ("rate_too_large", "agent=reinforce env=cartpole agent.lr=1"),
    ("rate_too_large", "agent=ppo env=pendulum schedule.lr.start=200"),
    ("rate_too_small", "agent=dqn env=snake agent.lr=1e-8 train.steps=200000"),
    ("rate_too_small", f"agent=ppo {plant('Battery', 20000)} agent.lr=1e-7"),
    ("rate_too_small", "agent=ddpg env=pendulum agent.lr=1e-6"),
    ("rate_too_small", "agent=dqn env=tictactoe agent.lr=1e-9 train.steps=100000"),
    ("warm_up", f"agent=dqn {plant('StockRoom', 1000)}"),
    ("warm_up", "agent=ddpg env=pendulum agent.warmup_steps=50000"),
    ("warm_up", f"agent=ppo {plant('Dosing', 20000)} agent.update_every=16384"),
    ("still_improving", "agent=ppo env=pendulum train.steps=25000"),
    ("still_improving", "agent=dqn env=bulldozer train.steps=60000"),
    ("still_improving", f"agent=a2c {plant('Tank', 12000)}"),
    ("still_improving", "agent=ppo env=gym env.id=InvertedDoublePendulum-v5 ~preset train.steps=10000"),
    ("short_horizon", "agent=dqn env=catcher agent.gamma=0"),
    ("short_horizon", "agent=ppo env=cartpole agent.gamma=0.4"),
    ("short_horizon", f"agent=ppo {plant('StockRoom', 40000)} {inside('PaysAtTheEnd')} agent.gamma=0.7"),
    ("needs_memory", f"agent=sac env=gym env.id=Pendulum-v1 ~preset {hiding(2)} train.steps=8000"),
    ("needs_memory", f"agent=ppo env=gym env.id=Acrobot-v1 ~preset {hiding(4, 5)} train.steps=40000"),
    ("needs_memory", f"agent=pqn env=gym env.id=CartPole-v1 ~preset {hiding(1, 3)} train.steps=50000"),
    ("unscaled", f"agent=ppo {plant('Battery', 20000)} auto_defaults=false"),
    ("unscaled", f"agent=ppo {plant('Dosing', 20000)} env.scale_actions=false"),
    ("unscaled", f"agent=pqn {plant('StockRoom', 30000)} auto_defaults=false"),
    ("greedy_is_worse", f"agent=ppo {slip('Turnstiles', 8000)} env.frame_stack=2"),
    ("ends_episodes", f"agent=a2c {slip('Crane', 20000)} env.options.fine=0.9"),
    ("ends_episodes", f"agent=ddpg {slip('Crane', 4000)} env.options.fine=0.7"),
    ("no_reward", f"agent=ppo {plant('Battery', 5000)} {inside('DropsReward')}"),
    ("constant_observation", f"agent=ppo {plant('StockRoom', 10000)} {inside('FreezesObservation')}"),
]


def train(words: Sequence[str], seed: int = SEED) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        quiet = f"seed={seed} threads=1 device=cpu tracking.video_frames=0 checkpoint.every=0"
        return rlrun.train([*quiet.split(), *words, f"output_dir={folder}"])


def tried(kind: str, mistake: str) -> tuple[bool, bool, str]:
    """Whether the right cause came first, whether the first advice helped, and a line that says so."""
    try:
        first = train(mistake.split())
    except rlrun.RunError as error:
        return False, False, f"{mistake}: {error}"
    score, kinds = first["eval"]["return_mean"], [each["kind"] for each in first["findings"]]
    if not kinds:
        return False, False, f"{mistake}: {score:.4g}, no finding"
    advice = first["findings"][0]["overrides"]
    mended = train([*mistake.split(), *advice])["eval"]["return_mean"]
    line = f"{mistake}: {score:.4g}, {' '.join(kinds)}; with {' '.join(advice)}, {mended:.4g}"
    return kinds[0] == kind, mended > score, line


def planted_mistakes() -> Iterator[str]:
    """Whether the first finding names a planted mistake, and whether its advice gives a better score."""
    for name, cases in {"while the levels were set": WHILE_TUNING, "afterwards": AFTERWARDS}.items():
        named = helped = 0
        for kind, mistake in cases:
            is_named, has_helped, line = tried(kind, mistake)
            named, helped = named + is_named, helped + has_helped
            verdicts = "named" if is_named else f"MISSED {kind}", "better" if has_helped else "NO BETTER"
            yield f"{', '.join(verdicts)}: {line}"
        yield f"Of {len(cases)} written {name}, {named} were named first, and the advice helped in {helped}."


def quick_presets() -> list[str]:
    figures = json.loads((Path(__file__).parent / "results" / "figures.json").read_text(encoding="utf-8"))
    quick = [name for name, row in figures.items() if statistics.median(row.get("seconds", [60])) < 60]
    return [name for name in quick if before_training(compose(words_for(name))).learns]


def sound_runs() -> Iterator[str]:
    """The findings of the learners' presets that take under a minute."""
    presets, quiet = quick_presets(), 0
    for preset in presets:
        findings = train(words_for(preset))["findings"]
        quiet += all(each["kind"] == HARMLESS for each in findings)
        yield from (f"{preset}: {each['message']}" for each in findings)
    yield f"{quiet} of {len(presets)} presets have no finding but that they were still improving."
