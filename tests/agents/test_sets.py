"""Sets as observations."""

import numpy as np
import pytest
import torch

import rlrun
from benchmarks.puzzles import Crowd
from rlrun.errors import RunError, UserError
from rlrun.training.building.compose import compose
from rlrun.training.loaded import loaded
from tests.agents.rig import assert_resumes_exactly, play, start
from tests.crowds import Shelf

SHELF = (
    "env=gym env.factory=tests.crowds:Shelf env.omit=[answer] env.num_envs=4 network.hidden=[8] device=cpu"
)
CROWD = "env=gym env.factory=benchmarks.puzzles:Crowd"
PPO = "agent=ppo agent.update_every=16 agent.batch_size=8 agent.epochs=1"
REPLAY = "agent.warmup_steps=16 agent.update_every=8 agent.batch_size=8 agent.replay.capacity=64"
BRIEF = "eval.episodes=20 eval.selection_episodes=5 tracking.video_frames=0"


def trained(words, steps=64):
    config = compose(words.split())
    return play(start(config), steps), config


def as_loaded(loop, config):
    return loaded(config.checkpoint(None, 0, loop.policy_state()), seed=0)


def shelves(count, **options):
    env = Shelf(**options)
    return [env.reset(seed=seed)[0] for seed in range(count)]


def outputs(words, observations):
    """A trained actor's outputs, from a policy with the room that `words` give it."""
    state = trained(f"{PPO} {SHELF} agent.engine=torch")[0].policy_state()
    config = compose(f"{PPO} {SHELF} agent.engine=torch {words}".split())
    (policy := config.new_policy()).load_state_dict(state)
    with torch.no_grad():
        return policy.actor(policy.inputs(config.spaces.converter.observations.batch(observations))).numpy()


def test_neither_order_nor_room_nor_stacking_changes_what_a_network_gives():
    plain = shelves(20)
    assert {0, 4} <= {len(obs["boxes"]) for obs in plain}
    wanted = outputs("", plain)
    assert len(np.unique(wanted, axis=0)) > 15
    turned = [obs | {"boxes": obs["boxes"][::-1]} for obs in plain]
    assert outputs("env.max_set_size=4", turned) == pytest.approx(wanted, abs=1e-7)
    assert (outputs("env.options.stack=true", shelves(20, stack=True)) == wanted).all()


def test_the_units_of_things_do_not_matter():
    def seen(words):
        loop = trained(f"{PPO} {SHELF} agent.engine=torch {words}")[0]
        slots = loop.agent.policy.normalised(loop.obs)["obs"]["boxes"]
        return slots[slots[..., -1] > 0]

    assert seen("env.options={unit:1e-3,offset:1e6}") == pytest.approx(seen(""), abs=1e-4)


def test_a_set_that_outgrows_its_room_stops_the_run_and_names_the_key():
    words = f"agent=random {SHELF.partition(' network')[0]} env.options.grows=600"
    with pytest.raises(RunError, match=r"with 10\d things in a set, and env.max_set_size=16\. Add a larger"):
        trained(words, 2500)
    assert trained(f"{words} env.max_set_size=104", 2500)[0].clock.steps == 2500


@pytest.mark.parametrize("frames", [1, 2])
def test_a_loaded_policy_takes_any_number_of_things(frames):
    words = f"{PPO} {SHELF} agent.engine=torch env.options.actions=bounded env.frame_stack={frames}"
    loop, config = trained(words)
    policy, roomy = (
        as_loaded(loop, config),
        as_loaded(loop, compose([*words.split(), "env.max_set_size=500"])),
    )
    for obs in [*shelves(3), *shelves(3, most=400), shelves(1)[0] | {"boxes": []}]:
        assert policy(obs) == pytest.approx(roomy(obs), abs=1e-6)
    policy.reset()
    assert policy(shelves(5, most=30)).shape == (5, 1)


def test_a_loaded_policy_tells_one_set_from_a_batch_of_sets():
    policy = as_loaded(*trained(f"{PPO} {CROWD} agent.engine=torch"))
    one = Crowd().reset(seed=0)[0]
    calls = one, one.tolist(), one[:0], [], [one, one[:0]], one[:3, None]
    assert [np.shape(policy(obs)) for obs in calls] == [(), (), (), (), (2,), (3,)]
    with pytest.raises(ValueError, match="takes observations of the space Sequence"):
        policy(one[:, :3])


@pytest.mark.parametrize("stack", ["true", "false"])
def test_a_controller_gets_the_environments_own_sets(stack):
    words = f"agent=controller agent.function=tests.crowds:looks_through env.options.stack={stack}"
    loop = trained(f"{words} {SHELF.partition(' network')[0]}", 200)[0]
    assert set(loop.recent_returns) == {5}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("agent=neat", "whose observations hold sets. Agents that can: a2c, dqn"),
        ("network._target_=tests.networks.own.Plain", "needs a built-in network"),
        ("tracking.trajectories=true", "Trajectories cannot be recorded"),
        ("env.max_set_size=1", "things in a set, and env.max_set_size=1"),
    ],
)
def test_what_cannot_take_sets_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        start(compose(f"{CROWD} {words}".split()))


def test_levels_share_the_room_of_the_largest():
    levels = "train.levels=[{options.most:3},{options.most:30}]"
    config = compose(f"{CROWD} train.stop_when_solved=true env.solved.goal=9 {levels}".split())
    assert [level.max_set_size for level in config.levels] == [64, 64]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", [PPO, f"agent=dqn {REPLAY} env.frame_stack=2", f"agent=sac {REPLAY} env.options.actions=bounded"]
)
def test_sets_resume_exactly_on_the_compiled_engine(words, tmp_path):
    assert_resumes_exactly(compose(f"{words} {SHELF} agent.engine=compiled".split()), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("words", ["", "env.frame_stack=2 network=gru"])
def test_the_exported_model_takes_any_number_of_things(words):
    import onnxruntime

    from rlrun.export.model import export

    loop, config = trained(f"{PPO} {SHELF} env.options={{actions:bounded,stack:true}} {words}")
    model = export(loop.agent.policy, config).model.SerializeToString()
    session, policy = onnxruntime.InferenceSession(model), as_loaded(loop, config)
    for count in 0, 1, 300:
        boxes = {"kind": 1 + np.arange(count) % 3, "size": np.random.default_rng(0).random((count, 2))}
        inputs = {f"boxes.{key}": boxes[key][None, ::-1] for key in boxes}
        inputs |= {"boxes.count": np.array([count]), "wanted": np.array([1])}
        if words:
            inputs = {name: np.stack([each] * 2, 1) for name, each in inputs.items()}
            inputs["memory"] = np.zeros((1, 64), np.float32)
        policy.reset()
        wanted = policy({"boxes": boxes, "wanted": 1})
        assert session.run(["action"], inputs)[0][0] == pytest.approx(wanted, abs=1e-6)


@pytest.mark.slow
def test_a_policy_learns_from_small_crowds_and_is_scored_on_larger_ones(cli):
    result = cli("train", "agent=ppo", *CROWD.split(), *BRIEF.split(), "train.steps=6000", "--json")
    assert result["engine"] == "compiled" and result["eval"]["return_mean"] > 9.5
    assert rlrun.evaluate(result["run_dir"], ["env.options.most=40"], allow_import=True)["return_mean"] > 9
