"""Recurrent networks, and how PPO, A2C and DQN act and learn with them."""

import gymnasium
import numpy as np
import pytest
import torch

import rlrun
from rlrun.agents.actor import Actor
from rlrun.config.layers import changed, flattened
from rlrun.envs.layout import Layout
from rlrun.errors import UserError
from rlrun.networks.engine import Engine
from rlrun.networks.sequences import Recalled, Sequences, laid_out, room_for
from rlrun.networks.spec import MemorySpec, Shape
from rlrun.training.building.check import check
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate
from tests.agents.rig import assert_resumes_exactly, configure, layers, parsed, play, shake, start
from tests.envs.deployed import loaded, returns_of

CELLS = ["gru", "lstm"]
TORCH = "agent.engine=torch"  # whose batches a test can look at
STILL = "agent.lr=1e-30 "  # so that the weights that learn are those that played


def remembering(agent, overrides="", cell="lstm", **more):
    config = configure(agent, f"network.memory={{cell:{cell},size:8}} {overrides}", **more)
    assert config.setup.memory
    return config


def on_cue(agent, overrides=""):
    values = remembering(agent).values
    values["env"] |= {"id": "rlrun/Cue-v0", "options": {"delay": 6}}
    return check(changed(values, parsed(overrides)))


def step_by_step(net, obs, memory):
    outputs = []
    for row in obs:
        outputs.append(net(recalled := Recalled(row[None], memory, memory.clone())))
        memory = recalled.next_memory
    return torch.cat(outputs), memory


@pytest.mark.parametrize("cell", CELLS)
def test_sequences_give_what_single_steps_do_and_a_burn_in_gets_no_gradient(cell):
    spec = MemorySpec(cell, 5, (4,))
    net = Engine().network(layers((6,)), Shape(Layout.vector(3), 2, memory=spec), 0)
    shake(net, np.random.default_rng(0))
    generator = torch.Generator().manual_seed(0)
    obs, before, memory = (
        torch.randn(size, generator=generator) for size in [(9, 3), (4, 3), (3, spec.width)]
    )
    lengths, burn_ins, expected = [2, 4, 3], [1, 0, 3], []
    with torch.no_grad():
        for own, earlier, first in zip(obs.split(lengths), before.split(burn_ins), memory, strict=True):
            expected.append(step_by_step(net, torch.cat([earlier, own]), first[None])[0][len(earlier) :])

    obs.requires_grad_(), before.requires_grad_()
    grid, places = map(torch.from_numpy, laid_out(np.array(lengths), (5, 4)))  # with room to spare
    burn_in = before, torch.from_numpy(laid_out(np.array(burn_ins), (4, 4))[0])
    batch = Sequences(obs, grid, memory[[0, 1, 2, 0]], places, burn_in)
    torch.testing.assert_close(net(batch), torch.cat(expected))
    net(batch._replace(wanted=places[[4]])).sum().backward()
    assert obs.grad.any(1).tolist() == [False] * 2 + [True] * 3 + [False] * 4 and before.grad is None


@pytest.mark.parametrize("shared", [True, False])
def test_ppo_learns_on_just_what_it_played_across_rollouts_and_episodes(shared):
    loop = start(on_cue("ppo", STILL + f"{TORCH} agent.sequence_length=3 agent.shared_network={shared}"))
    agent, batches = loop.agent, []
    for net in agent.policy.nets():
        shake(net, np.random.default_rng(0))
    agent.update = batches.append
    play(loop, 160)
    assert {length for batch in batches for length in (batch.obs.grid >= 0).sum(0).tolist()} == {1, 2, 3}
    assert sum(len(batch.action) for batch in batches) == 2 * 160
    for steps in batches:
        distribution, values = agent.policy.evaluate(steps.obs)
        torch.testing.assert_close(distribution.log_prob(steps.action), steps.log_prob)
        torch.testing.assert_close(values, steps.returns - steps.advantage)
        batch = steps.obs
        firsts = batch.obs[batch.grid[0]]
        assert (batch.memory.any(1) != firsts[:, :2].any(1)).all()  # it is blank just where the cue shows


def test_a_time_limit_bootstraps_from_the_memory_that_saw_the_last_observation():
    loop = start(on_cue("a2c", "env.num_envs=1 env.max_episode_steps=3 agent.update_every=8"))
    critic, buffer = loop.agent.policy.critic, loop.agent.rollouts.buffer
    shake(critic, np.random.default_rng(0))
    play(loop, 3)
    seen = torch.cat([torch.tensor(buffer.obs[:3, 0]), torch.zeros(1, 3)])
    with torch.no_grad():
        values, blank = step_by_step(critic, seen, torch.zeros(1, 32))[0], critic(seen[3:])
    assert buffer.last_values[2, 0] == pytest.approx(values[3].item(), abs=1e-6)
    assert abs(values[3] - blank) > 1e-2 and not loop.agent.policy.memory.rows.any()


@pytest.mark.parametrize("burn_in", [0, 2])
def test_dqn_replays_each_step_with_the_memory_of_its_episode(burn_in):
    overrides = f"agent.burn_in={burn_in} agent.sequence_length=4 agent.batch_size=40 env.max_episode_steps=6"
    loop = start(on_cue("dqn", f"{overrides} env.options.delay=9 agent.warmup_steps=1000 {TORCH}"))
    policy, replay = loop.agent.policy, loop.agent.replay
    shake(policy.net, np.random.default_rng(0))
    play(loop, 200)
    with torch.no_grad():
        # An episode is its cue and then blanks, so there are 2 x 7 values that a step can have.
        episodes = [torch.cat([torch.eye(3)[[cue]], torch.zeros(6, 3)]) for cue in range(2)]
        true = torch.stack([step_by_step(policy.net, each, torch.zeros(1, 16))[0] for each in episodes])
        loop.agent.update = (batches := []).append
        replay.draw(), replay.update(replay.size)
        (batch,) = batches
        found = [policy.q_values(obs) for obs in (batch.obs, batch.next_obs)]
    gaps = [torch.cdist(q, true.flatten(0, 1), p=1).min(1) for q in found]
    assert max(gap.values.max() for gap in gaps) < 1e-5
    now, later = (gap.indices for gap in gaps)
    assert (now // 7 == later // 7).all() and set((now % 7).tolist()) == set(range(6))
    torch.testing.assert_close(0.9 ** (later - now).float(), batch.discount)


@pytest.mark.parametrize(
    ("agent", "cell", "overrides"),
    [
        ("ppo", "lstm", "env.options.actions=bounded agent.normalise_obs=true"),
        ("a2c", "gru", "env.options.obs=dict env.frame_stack=2 network.dropout=0.2"),
        ("dqn", "gru", "agent.replay.prioritised=true agent.sequence_length=3 env.max_episode_steps=4"),
        ("rainbow", "lstm", "env.options.obs=pixels network.convs=[[2,3,2]] env.frame_stack=2"),
        ("ppo", "gru", "network._target_=tests.networks.own.Plain"),
        ("dqn", "lstm", "agent._target_=tests.agents.subclasses.OwningDQN"),
    ],
)
@pytest.mark.slow
def test_it_resumes_exactly(agent, cell, overrides, tmp_path):
    assert_resumes_exactly(remembering(agent, overrides, cell), tmp_path, stop_at=52, end=100)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "cell", "overrides"),
    [
        ("ppo", "lstm", "agent.sequence_length=3 env.options.actions=bounded agent.normalise_obs=true"),
        ("a2c", "gru", "env.options.obs=dict env.frame_stack=2"),
        ("dqn", "gru", "agent.replay.prioritised=true agent.sequence_length=3 env.max_episode_steps=4"),
        (
            "dqn",
            "lstm",
            "agent.burn_in=0 agent.sequence_length=5 env.options.obs=pixels network.convs=[[2,3,2]]",
        ),
    ],
)
def test_both_engines_learn_the_same(agent, cell, overrides):
    """Although the compiled one pads its sequences."""
    words = f"{overrides} agent.optimiser=sgd agent.lr=0.1 agent.engine="
    loops = [start(remembering(agent, words + engine, cell)) for engine in ("compiled", "torch")]
    for policy in (loop.agent.policy for loop in loops):
        for net in policy.nets() if agent != "dqn" else [policy.net]:
            shake(net, np.random.default_rng(0))
    first = flattened(loops[0].policy_state())
    ours, theirs = (flattened(play(loop, 64).policy_state()) for loop in loops)
    weights = [name for name in ours if "rnn.weight" in name]
    assert weights and all(np.abs(ours[name] - first[name]).max() > 1e-5 for name in weights)
    for name in weights:
        np.testing.assert_allclose(ours[name] - first[name], theirs[name] - first[name], atol=2e-6, rtol=1e-3)


@pytest.mark.slow
def test_dqn_needs_no_burn_in_on_stacked_records_with_a_mask():
    words = "env=gym env.id=tests.outside:MaskInObservation-v0 network=gru env.frame_stack=2 agent.burn_in=0"
    loop = play(start(compose([*words.split(), "agent.warmup_steps=32", "agent.engine=compiled"])), 64)
    assert loop.clock.updates and np.isfinite(loop.agent.metrics()["loss"])


def test_few_shapes_hold_any_sequences():
    batches = [np.full(count, steps) for count in range(1, 65) for steps in range(1, 36)]
    shapes = [room_for(lengths, 35, is_recorded=True) for lengths in batches]
    for lengths, (steps, count) in zip(batches, shapes, strict=True):
        assert lengths[0] <= steps <= 2.2 * lengths[0] and len(lengths) <= count <= max(2 * len(lengths), 4)
    assert len(set(shapes)) <= 48


@pytest.mark.parametrize("actions", ["discrete", "bounded"])
@pytest.mark.parametrize("cell", CELLS)
def test_an_evaluation_episode_is_the_same_after_any_other_and_in_any_batch(cell, actions, monkeypatch):
    def returns(width, count):
        config = remembering("ppo", f"env.options.actions={actions} eval.episodes={count}", cell)
        monkeypatch.setattr(type(config.env), "eval_width", width)
        shake((policy := config.new_policy()).actor, np.random.default_rng(0), 0.5)
        return evaluate(policy, config)["returns"]

    assert returns(1, 23) == returns(20, 23) == returns(3, 25)[:23] and len(set(returns(20, 23))) > 2


def test_a_loaded_policy_remembers_until_it_is_reset(tmp_path):
    loop = start(config := remembering("ppo", "env.options.actions=unbounded"))
    shake(loop.agent.policy.actor, np.random.default_rng(0))
    policy, obs = loaded(loop, tmp_path), np.eye(3, dtype=np.float32)
    first, second = policy(obs), policy(obs)
    assert np.abs(first - second).min() > 1e-4
    with pytest.raises(ValueError, match="a batch of 3, but it was given a batch of 1"):
        policy(obs[0])
    policy.reset([False, True, False])
    assert np.isclose(policy(obs), first).all(1).tolist() == [False, True, False]

    class Resetting(gymnasium.Wrapper):
        def reset(self, **arguments):
            policy.reset()
            return super().reset(**arguments)

    env = Resetting(gymnasium.make("tests.toys:Match-v0", actions="unbounded"))
    assert returns_of(policy, env, config) == pytest.approx(
        evaluate(loop.agent.policy, config)["returns"], abs=1e-4
    )


def test_evaluating_leaves_the_training_memory_alone():
    loop = play(start(config := remembering("ppo")), 12)
    before = loop.agent.policy.memory.rows.copy()
    Actor(loop.agent.policy, range(4), True).act(loop.obs)
    evaluate(loop.agent.policy, config)
    assert before.any() and (loop.agent.policy.memory.rows == before).all()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("env=cartpole network=gru", {"name": "gru", "activation": "tanh", "hidden": [64, 64]}),
        ("env=catcher env.obs=pixels network=lstm", {"name": "lstm", "convs": [[16, 4, 2], [16, 3, 2]]}),
        ("env=catcher env.obs=pixels network=lstm ~preset", {"convs": [[16, 8, 4], [32, 4, 2]]}),
        ("env=cartpole_no_velocity", {"name": "lstm", "memory": {"cell": "lstm", "size": 64, "head": [64]}}),
        ("env=cartpole_no_velocity network=gru", {"memory": {"cell": "gru", "size": 64, "head": [64]}}),
        ("env=cartpole_no_velocity network=mlp", {"name": "mlp", "memory": None, "hidden": [64, 64]}),
        ("env=connect_four network=gru", {"convs": None, "name": "gru"}),
    ],
)
@pytest.mark.slow
def test_memory_comes_after_the_encoder_that_suits_the_run(words, expected):
    network = compose(["agent=ppo", *words.split()]).values["network"]
    assert {key: network.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (
            "agent=sac env=pendulum network=gru",
            "network=gru has memory, which is for ppo, .* not for agent=sac",
        ),
        ("agent=maddpg env=tennis network=lstm", "not for agent=maddpg"),
        ("env=cartpole network=gru explore=evalue", "does not go with explore=evalue"),
        ("env=cartpole network.memory.size=8", "Add network=gru or network=lstm"),
        ("env=cartpole network=gru network.memory.size=0", "network.memory.size=0"),
        ("env=cartpole env.wrappers=[{_target_:rlrun.HideEntries,entries:[4]}]", "from 0 to 3"),
    ],
)
def test_refusals(words, complaint):
    with pytest.raises(UserError, match=complaint):
        compose(words.split())


def test_the_wrappers():
    (env := gymnasium.make("CartPole-v1")).reset(seed=0)
    whole = env.step(1)[0]
    for hidden in rlrun.HideEntries(env, [1, -1]), gymnasium.make("rlrun/CartPoleNoVelocity-v0"):
        hidden.reset(seed=0)
        assert hidden.step(1)[0].tolist() == [whole[0], 0, whole[2], 0]
    env.observation_space = gymnasium.spaces.Dict(grid=gymnasium.spaces.Box(1, 9, (1, 2, 2), np.uint8))
    obs = {"grid": np.uint8([[[2, 1], [1, 1]]])}
    hidden = rlrun.HideEntries(env, 0, key="grid")
    assert hidden.observation(obs) in hidden.observation_space and obs["grid"].all()
    assert rlrun.OneHotCodes(env, [3, 2], "grid").observation(obs)["grid"].tolist() == [
        [[0, 0, 1, 0, 1], [0, 1, 0, 0, 1]]
    ]


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["ppo", "a2c", "dqn"])
def test_a_cue_is_remembered_for_20_steps_and_without_memory_it_is_chance(agent):
    def score(*words):
        config = compose([f"agent={agent}", "env=cue", "device=cpu", *words])
        return evaluate(play(start(config)).agent.policy, config)["return_mean"]

    assert score() == 1 and 0.35 < score("network=mlp") < 0.65


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "cell", "env"),
    [("ppo", "lstm", "CameraAndVector"), ("dqn", "gru", "MaskInInfo"), ("a2c", "gru", "Mixed")],
)
def test_an_exported_model_takes_and_returns_its_memory(agent, cell, env):
    import onnxruntime

    from rlrun.export.model import export

    words = f"agent={agent} env=gym env.id=tests.outside:{env}-v0 network={cell} device=cpu eval.episodes=3"
    loop = play(start(config := compose([*words.split(), "agent.normalise_obs=true"])), 64)
    shake(getattr(loop.agent.policy, "actor", None) or loop.agent.policy.net, np.random.default_rng(0), 0.1)
    model = export(loop.agent.policy, config, mask=env == "MaskInInfo")
    assert model.agreement >= 0.999 and model.description["memory"]["shape"] == [
        "batch",
        config.setup.memory.width,
    ]
    if env != "MaskInInfo":
        return
    session, state = onnxruntime.InferenceSession(model.model.SerializeToString()), {}

    class Resetting(gymnasium.Wrapper):
        def reset(self, **arguments):
            state["memory"] = np.zeros((1, 64), np.float32)
            return super().reset(**arguments)

    def act(obs, mask):
        action, state["memory"] = session.run(None, {"obs": obs[None], "mask": mask[None] > 0} | state)
        return action[0]

    game = Resetting(gymnasium.make(f"tests.outside:{env}-v0"))
    assert returns_of(act, game, config) == evaluate(loop.agent.policy, config)["returns"]
