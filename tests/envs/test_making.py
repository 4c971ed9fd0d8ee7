"""Wrappers, factories, functions and workers; how observations are guessed at; and users' habits."""

import os
import re

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Sequence, Tuple

import rlrun
from rlrun.config.library import Library
from rlrun.envs.gym import guess, making
from rlrun.envs.statistics import beside
from rlrun.runs import archive
from rlrun.training.building.compose import compose
from rlrun.training.evaluation import evaluate, filming
from tests import outside
from tests.agents.rig import assert_resumes_exactly, play, start, weights
from tests.commands import finish, spawn
from tests.teams import Team

LIBRARY = Library()
BRIEF = ["train.steps=400", "eval.episodes=2", "eval.every=0", "tracking.video_frames=0"]


def configured(name, *words):
    return compose(
        ["env=gym", f"env.factory={__name__}:{name}", "device=cpu", "env.num_envs=4", *words], LIBRARY
    )


def of(env, *words):
    """Only for what is settled when the config is."""
    with making.given(env) as path:
        return compose(["env=gym", f"env.factory={path}", "device=cpu", *words], LIBRARY)


class Showing(outside.Cued):
    def __init__(self, space, obs=None):
        self.observation_space, self.obs = space, obs

    def observe(self):
        return (
            np.zeros(self.observation_space.shape, self.observation_space.dtype)
            if self.obs is None
            else self.obs
        )


def image(shape, high=255, dtype=np.uint8):
    return Box(0, high, shape, dtype)


@pytest.mark.parametrize(
    ("space", "brightest", "read", "network"),
    [
        (image((84, 84, 3)), 0, "pixels scaled to [0, 1], channels last", "cnn"),
        (image((9, 64, 48)), 0, "pixels scaled to [0, 1], channels first", "cnn"),
        (image((48, 64, 9)), 0, "pixels scaled to [0, 1], channels last", "cnn"),
        (image((4, 36, 36, 6)), 0, "pixels scaled to [0, 1], channels last", "cnn"),
        (image((40, 40), dtype=np.float32), 0, "pixels scaled to [0, 1]", "cnn"),
        (image((64, 64, 3), 1, np.float32), 1, "a grid, channels last", "cnn"),
        (image((64, 64), 9), 9, "a grid", "cnn"),
        (image((7, 7, 3)), 10, "a grid, channels last", "grid"),
        (image((7, 7, 3)), 200, "pixels scaled to [0, 1], channels last", "grid"),
        (image((10, 10, 4), 1, np.bool_), 1, "a grid, channels last", "grid"),
        (image((6, 7), 2, np.int8), 2, "a grid", "grid"),
        (image((5, 5), 1, np.float32), 1, "a vector", "mlp"),
        (image((3, 3, 2), 1), 1, "a vector", "mlp"),
    ],
    ids=str,
)
def test_the_guess(space, brightest, read, network):
    config = of(lambda: Showing(space, np.full(space.shape, brightest, space.dtype)))
    assert guess.described(config.setup.layout.parts[""]).endswith(f" as {read}")
    assert config.run.network["name"] == network


def first_input(config, layer):
    """What reaches a layer of the network, from the first observation."""
    loop, seen = start(config), []
    getattr(loop.agent.policy.net, layer).register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    loop.agent.act(loop.obs)
    return seen[0][0].numpy()


BOARD = np.arange(6 * 5 * 7, dtype=np.uint8).reshape(6, 5, 7) % 31


def board():
    return Showing(image(BOARD.shape), BOARD)


def senses():
    space = Dict(
        eyes=Tuple([image((32, 32, 1)), image(BOARD.shape)]),
        speed=Box(0, 9, (1,)),
        log=Sequence(Sequence(Discrete(2))),
    )
    return Showing(
        space, {"eyes": (np.full((32, 32, 1), 51, np.uint8), BOARD), "speed": np.float32([7]), "log": ()}
    )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], BOARD),
        (["env.channels=last"], BOARD.transpose(2, 0, 1)),
        (["env.read_as=pixels"], BOARD / 255),
        (["env.frame_stack=2", "env.channels=last"], np.concatenate([BOARD.transpose(2, 0, 1)] * 2)),
    ],
)
def test_keys_override_both_guesses(words, expected):
    np.testing.assert_allclose(first_input(configured("board", *words), "conv0"), expected, rtol=1e-6)


def test_each_part_has_its_own_encoder():
    config = configured("senses", "env.omit=[log]", "agent.normalise_obs=false")
    net = start(config).agent.policy.net
    assert (net.image0_conv0.kernel_size, net.image1_conv0.kernel_size) == ((8, 8), (3, 3))
    assert first_input(config, "image0_conv0") == pytest.approx(0.2)
    assert first_input(config, "image1_conv0").max() == 30 and first_input(config, "vectors") == [7]
    assert "Left out of the observation: log" in " ".join(config.env.notes())
    changed = configured("senses", "env.omit=[log,speed]", "env.read_as.eyes.1=pixels").setup.layout.parts
    assert {name: part.pixels for name, part in changed.items()} == {"eyes.0": True, "eyes.1": True}


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_pixels_in_a_dict_are_scaled_for_an_mlp_too(engine):
    words = f"env.omit=[log,eyes.1] network=linear agent.normalise_obs=false agent.engine={engine}"
    loop = start(configured("senses", *words.split()))
    state = loop.agent.policy.net.state_dict()
    state["out.weight"][:], state["out.bias"][:] = 1, 0
    assert loop.agent.policy.action_values(loop.obs) == pytest.approx(32 * 32 * 0.2 + 7, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "words", "complaint"),
    [
        (
            "senses",
            [],
            "observation log is a Sequence, which has no fixed size. Leave it out with 'env.omit=[log]'",
        ),
        ("senses", ["env.omit=[lug]"], "env.omit: lug is not a part of the observation. Did you mean log?"),
        ("senses", ["env.omit=[log,eyes,speed]"], "leaves nothing"),
        ("senses", ["env.omit=log", "env.read_as.speed=grid"], "speed has no rows and columns"),
        ("board", ["env.read_as=image"], "should be one of auto, pixels, grid, vector"),
        ("board", ["env.id=CartPole-v1"], "does not go with env.id"),
        ("board", ["env.options.size=3"], "cannot be made with env.options={'size': 3}"),
        (
            "board",
            ["env.wrappers=[gymnasium.wrappers.Nope]"],
            "env.wrappers: gymnasium.wrappers.Nope cannot be imported",
        ),
        ("board", ["env.wrappers=[{shape:3}]"], "names no class"),
        ("board", ["env.wrappers=[gymnasium.wrappers.ClipAction]"], "ClipAction cannot wrap"),
        ("board", ["env.wrappers=[gymnasium.wrappers.ClipReward]"], "ClipReward cannot wrap"),
        ("absent", [], "cannot be imported"),
        ("BOARD", [], "should be a function or a class"),
        ("os.getpid", [], "gave a int, and not one gymnasium.Env"),
        ("FourValues", [], "its step returns four values"),
    ],
)
def test_a_mistake_is_named(name, words, complaint):
    with pytest.raises(rlrun.UserError, match=re.escape(complaint)):
        configured(name, *words)


class FourValues(outside.Cued):
    def step(self, action):
        obs, reward, done, _, info = super().step(action)
        return obs, reward, done, info


class Pay(gymnasium.RewardWrapper):
    def __init__(self, env, times=1, plus=0):
        super().__init__(env)
        self.reward = lambda reward: times * reward + plus


class Painted(outside.Cued):
    metadata = {"render_modes": ["rgb_array"]}

    def render(self):
        return np.full((8, 8, 4), [10, 20, 30, 255], np.uint8)


WRAPPERS = f"env.wrappers=[{{_target_:{__name__}.Pay,times:0,plus:2}},{{_target_:{__name__}.Pay,times:3}}]"


def test_wrappers_go_innermost_first_in_training_evaluation_and_video():
    config = configured("Painted", WRAPPERS, "eval.episodes=2")
    loop = play(start(config), 80)
    assert set(loop.recent_returns) == set(evaluate(loop.agent.policy, config)["returns"]) == {60}
    with filming(loop.agent.policy, config) as (frames, _):
        assert [frame[0, 0].tolist() for frame in frames] == [[10, 20, 30]] * 11


def test_a_wrapper_sees_the_time_limit_and_no_compiled_version_skips_it():
    words = [
        "env=cartpole",
        "env.wrappers=[gymnasium.wrappers.TimeAwareObservation]",
        "env.max_episode_steps=4",
    ]
    loop = play(start(compose(words, LIBRARY)), 8 * 6)
    assert loop.obs[:, 4].tolist() == [2] * 8 and loop.config.setup.obs_space.high[4] == 4


@pytest.mark.slow
def test_a_stored_factory_or_wrapper_is_imported_only_if_allowed(cli):
    for words in [f"env.factory={__name__}:Painted"], ["env.id=CartPole-v1", WRAPPERS]:
        score = cli("train", "env=gym", *words, *BRIEF, "--json")["eval"]
        for command in "eval", "play":
            assert "--allow-import" in cli(command, "latest", status=2)
        assert "--allow-import" in cli("resume", "latest", "train.steps=800", status=2)
        assert cli("eval", "latest", "--allow-import", "--json") == score


@pytest.mark.slow
def test_a_run_made_from_a_function_says_what_it_needs(cli):
    words = [*BRIEF, "agent.warmup_steps=100", "schedule=constant"]
    result = rlrun.train(words, env=lambda: outside.OffsetChoice())
    assert rlrun.evaluate(result["run_dir"], env=lambda: outside.OffsetChoice()) == result["eval"]
    assert rlrun.load_policy(result["run_dir"])(np.eye(3)[0]) in (-1, 0, 1)
    for command in ["eval"], ["resume", "train.steps=800"], ["export", "--onnx", "a.onnx"]:
        for allow in [], ["--allow-import"]:
            complaint = cli(command[0], "latest", *command[1:], *allow, status=2)
            assert (
                "rlrun.evaluate(run, env=FUNCTION)" in complaint
                and "env.factory=module:function" in complaint
            )
    named = "env.factory=tests.outside:OffsetChoice"
    assert cli("export", "latest", named, "--onnx", "a.onnx", "--json")["action"]["choices"] == [-1, 0, 1]
    resumed = cli("resume", "latest", "train.steps=800", named, "--json")
    whole = rlrun.train([*words, "train.steps=800"], env=outside.OffsetChoice)
    assert resumed["weights_sha256"] == whole["weights_sha256"]
    assert cli("eval", "latest", "--allow-import", "--json") == whole["eval"]  # that one could be imported
    with pytest.raises(rlrun.UserError, match="env=cartpole does not go with env="):
        rlrun.train(["env=cartpole"], env=outside.OffsetChoice)


def workers():
    return [child for child in psutil.Process().children() if "rlrun.envs.gym.workers" in child.cmdline()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "agent=ppo env=gym env.id=tests.outside:Mixed-v0 env.max_episode_steps=7",
        "agent=dqn env=gym env.id=tests.outside:MaskInObservation-v0 agent.warmup_steps=16 env.frame_stack=2",
        "agent=qmix env=pettingzoo env.id=tests.teams:Match agent.warmup_steps=16 agent.overlap=true",
    ],
)
def test_workers_give_the_bits_of_one_process_and_take_up_its_state(words, tmp_path):
    def config(count):
        small = f"env.num_envs=5 env.workers={count} agent.update_every=20 eval.episodes=7"
        return compose(f"{words} {small}".split(), LIBRARY)

    alone = play(start(config(0)), 115)
    archive.write(tmp_path / "state", {}, alone.state_dict())
    expected = weights(play(alone, 300)), alone.unlogged, evaluate(alone.agent.policy, alone.config)
    for resumed in False, True:
        loop = start(config(2))
        assert not resumed or loop.resume(archive.read(tmp_path / "state")[1])
        assert (weights(play(loop, 300)), loop.unlogged, evaluate(loop.agent.policy, loop.config)) == expected
        assert archive.sha256(loop.envs.state_dict()) == archive.sha256(alone.envs.state_dict())
        assert len(workers()) == 4  # the evaluation's two wait for the next
        loop.close()
        assert workers() == []


@pytest.mark.slow
def test_a_step_asks_each_worker_once_even_if_an_episode_ends(monkeypatch):
    words = (
        "agent=ppo env=gym env.id=tests.outside:Mixed-v0 env.max_episode_steps=2 env.num_envs=2 env.workers=1"
    )
    loop = start(compose(words.split(), LIBRARY))
    (worker,), orders = loop.envs.workers, []
    monkeypatch.setattr(worker, "send", lambda *order, send=worker.send: (orders.append(order), send(*order)))
    assert len(play(loop, 20).unlogged) == 10 and len(orders) == 10
    loop.close()


class Failing(outside.Cued):
    def __init__(self, how):
        self.how, self.count = how, 0

    def pay(self, action):
        self.count += 1
        if self.count == 150:  # which the look before the run does not reach
            os._exit(7) if self.how == "dies" else {}["key"]
        return 0.0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "message"),
    [("dies", "process died, with status 7"), ("raises", "KeyError('key') in a worker, at")],
)
def test_a_worker_that_fails_fails_the_run_and_leaves_nothing(how, message, cli):
    words = "env=gym", f"env.factory={__name__}:Failing", f"env.options.how={how}", "env.workers=2"
    assert message in cli("train", *words, *BRIEF, "train.steps=4000", status=1)
    assert workers() == []


class OldDice(outside.Cued):
    def reset(self, seed=None, options=None):
        if seed is not None:
            self.np_random = np.random.RandomState(seed)
        return super().reset()

    def draw(self):
        self.cue = self.np_random.randint(3)


def test_a_random_state_resumes_exactly(tmp_path):
    assert_resumes_exactly(configured("OldDice", "agent.warmup_steps=16"), tmp_path)


class Corridor(gymnasium.Env):
    observation_space, action_space = Discrete(3), Discrete(1)

    def __init__(self, table):
        self.P = {
            "no end listed": {0: {0: [(1.0, 1, 0, False)]}, 1: {0: [(1.0, 2, 4, True)]}},
            "no flags": {0: [[(1.0, 1, 0)]], 1: [[(1.0, 2, 4)]], 2: {}},
            "never ends": {state: {0: [(1.0, 1, state, False)]} for state in range(3)},
            "something else": {0: "apples"},
        }[table]

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, 0.0, True, False, {}


@pytest.mark.parametrize(("table", "value"), [("no end listed", 2), ("no flags", 2), ("never ends", 1)])
def test_a_table_of_outcomes_need_not_list_an_end(table, value):
    config = configured(
        "Corridor", "agent=value_iteration", "agent.gamma=0.5", f"env.options.table='{table}'"
    )
    assert start(config).agent.policy.q[0, 0] == pytest.approx(value)


def test_another_table_called_p_is_left_alone():
    assert configured("Corridor", "env.options.table='something else'").setup.model is None


def test_a_number_in_info_that_has_one_of_our_names_stays_apart():
    assert beside({"return": 1}, {"return": 2, "loss": 3, "fuel": 4}) == {
        "return": 1,
        "info/return": 2,
        "info/loss": 3,
        "fuel": 4,
    }


def test_a_vector_environments_info_gives_curves_too():
    words = ["agent=random", "env=gym", "env.id=rlrun/Catcher-v0", "env.max_episode_steps=300"]
    episodes = play(start(compose(words, LIBRARY)), 4000).unlogged
    assert episodes and all(metrics.keys() == {"score", "score_sum"} for *_, metrics in episodes)
    assert max(metrics["score"] for *_, metrics in episodes) > 0


class Boards(Team):
    def __init__(self):
        self.sees, self.does, self.agents = self.all(image((3, 3, 2), 1)), self.all(Discrete(2)), ["a", "b"]

    def reset(self, seed=None, options=None):
        return self.all(np.uint8(np.arange(18).reshape(3, 3, 2) % 2)), self.all({})


def test_a_players_board_of_bytes_is_kept_whole():
    loop = start(compose(["env=pettingzoo", f"env.id={__name__}:Boards"], LIBRARY))
    assert loop.obs[0].tolist() == [[0, 1] * 9] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "said"),
    [
        ("MiniGrid-Empty-5x5-v0", "image (7, 7, 3) as a grid, channels last"),
        ("MinAtar/Breakout-v1", "(10, 10, 4) as a grid, channels last"),
        ("ale_py:ALE/Pong-v5", "(210, 160, 3) as pixels"),
    ],
)
def test_the_fields_ids_train(cli, env_id, said):
    words = "agent=a2c env=gym train.steps=40 env.num_envs=2 agent.update_every=20 env.max_episode_steps=12"
    assert cli("train", *BRIEF, *words.split(), f"env.id={env_id}", "--json")["updates"] == 2
    assert said in cli.stderr and ("observation: mission, since it is text" in cli.stderr) == (
        "Grid" in env_id
    )


@pytest.mark.slow
def test_mujoco_with_no_display_gives_a_video_or_one_line(tmp_path, monkeypatch):
    for name in "DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL":
        monkeypatch.delenv(name, raising=False)
    words = "agent=random env=gym env.id=InvertedPendulum-v5 tracking.video_frames=2"
    complaints = finish(spawn("train", *BRIEF, *words.split(), cwd=tmp_path))[1]
    assert bool(list(tmp_path.glob("outputs/runs/*/*.mp4"))) != ("apt install libosmesa6" in complaints)
    assert "GLFW" not in complaints and "OpenGL" not in complaints
