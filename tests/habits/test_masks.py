"""A mask is kept to wherever a policy acts, or the run is refused."""

import gymnasium
import numpy as np
import pytest

import rlrun
from rlrun.envs.multiagent import is_present
from rlrun.training.evaluation import evaluate
from tests.agents.rig import assert_resumes_exactly, play, start, weights
from tests.envs.deployed import exported, loaded, returns_of
from tests.habits import cases
from tests.habits.cases import BRIEF, READER, configured, on

GREEDY = f"agent=random agent._target_={cases.__name__}.Greedy"
BEST = 10 * 1 + 10 * 0.1  # on Alternating


def illegal_moves(loop):
    """In training and in evaluation."""
    assert loop.unlogged
    score = evaluate(loop.agent.policy, loop.config)
    return sum(metrics["illegal"] for *_, metrics in loop.unlogged) + score["metrics"]["illegal"]


@pytest.mark.parametrize(
    "words",
    [
        "agent=ppo env.frame_skip=3 agent.update_every=16",
        "agent=dqn env.frame_skip=2 agent.warmup_steps=16",
        "agent=neat agent.population=4 agent.episodes=1",
        f"{GREEDY} env.frame_skip=3",
        GREEDY,
    ],
)
def test_no_move_is_illegal(words, tmp_path):
    config = configured("Alternating", words)
    assert illegal_moves(play(start(config), 400)) == 0
    if words.startswith(("agent=ppo", "agent=dqn")):
        assert_resumes_exactly(config, tmp_path)


def test_with_the_mask_off_some_are():
    assert illegal_moves(play(start(configured("Alternating", f"{GREEDY} env.mask=off")), 80)) == 4 * 10 + 10


def test_a_repeat_that_a_mask_cuts_short_leaves_the_time_limit_as_long():
    config = configured("Alternating", f"{GREEDY} env.frame_skip=3 env.max_episode_steps=4")
    # Action 0 for one frame, and then action 1 for three, until there have been 12.
    assert evaluate(start(config).agent.policy, config)["return_mean"] == pytest.approx(3 * 1.3)


@pytest.mark.parametrize(
    ("words", "reason"),
    [(READER, "does not set `masks = True`"), ("agent=neat env.frame_stack=2", "end of a vector")],
)
def test_an_agent_that_cannot_keep_to_it_is_refused(words, reason):
    with pytest.raises(rlrun.UserError, match=f"{reason}.*env.mask=off"):
        configured("Alternating", words)
    assert not configured("Alternating", f"{words} env.mask=off").setup.layout.mask


def test_an_agent_that_only_says_that_it_does_is_stopped():
    config = configured("Alternating", f"agent=random agent._target_={cases.__name__}.Careless")
    with pytest.raises(rlrun.RunError, match=r"the mask forbids.*setup\.allowed"):
        play(start(config), 80)


@pytest.mark.parametrize(
    "words", [GREEDY, "agent=dqn agent.warmup_steps=16 agent.update_every=4 agent.lr=0.01"]
)
def test_a_loaded_policy_needs_its_mask(words, tmp_path):
    loop = play(start(configured("Alternating", words)), 2000)
    policy, obs = loaded(loop, tmp_path), np.ones(2, np.float32)
    for call in lambda: policy(obs), lambda: policy(obs, mask=None), lambda: policy([obs, obs]):
        with pytest.raises(ValueError, match="mask="):
            call()
    assert (policy(obs, mask=True), policy([obs] * 2, mask=[[1, 1], [0, 1]]).tolist()) == (0, [0, 1])
    assert returns_of(policy, cases.Alternating(), loop.config) == pytest.approx([BEST] * 20)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["ppo", "neat"])
def test_an_export_takes_the_mask_unless_told_not_to(agent, cli):
    config = configured("Alternating", f"agent={agent}")
    loop, env = play(start(config), 4000), cases.Alternating()
    returns = evaluate(loop.agent.policy, config)["returns"]
    assert (
        returns_of(exported(loop, env), env, config) == pytest.approx(returns) and max(returns) <= BEST + 1e-6
    )

    cli("train", f"agent={agent}", *on("Alternating"), *BRIEF)
    export = "export", "latest", "--allow-import", "--onnx", "a.onnx", "--json"
    assert list(cli(*export)["inputs"]) == list(cli(*export, "--mask")["inputs"]) == ["obs", "mask"]
    assert list(cli(*export, "--no-mask")["inputs"]) == ["obs"] and "forbids" in cli.stderr


def test_a_mask_that_comes_a_few_steps_in_is_found():
    assert illegal_moves(play(start(configured("Alternating", f"{GREEDY} env.options.first=3")), 80)) == 0


@pytest.mark.parametrize("more", ["", "env.frame_skip=3"])
def test_a_later_one_stops_the_run_and_names_the_way_out(more, tmp_path):
    words = f"{GREEDY} env.options.first=15 {more}"
    with pytest.raises(rlrun.RunError, match=r"env\.mask=info"):
        play(start(configured("Alternating", words)), 80)
    loop = play(start(configured("Alternating", f"{words} env.mask=info")), 160)
    assert illegal_moves(loop) == 0
    policy = loaded(loop, tmp_path)
    assert policy(np.ones(2), mask=None) == 0  # as info.get("action_mask") gives it in the first steps
    with pytest.raises(ValueError, match="mask="):
        policy(np.ones(2))


@pytest.mark.parametrize("agent", ["random", "ppo", "dqn"])
@pytest.mark.parametrize("form", cases.SAMPLE_MASKS)
def test_each_form_allows_what_gymnasium_would_sample(agent, form, tmp_path):
    if (agent, form) == ("dqn", "mixed"):
        agent = "a2c"
    loop = play(start(configured("SampleMask", f"agent={agent} env.options.form={form}")), 200)
    (space, mask), policy = cases.SAMPLE_MASKS[form], loaded(loop, tmp_path)
    space.seed(0)

    def choices(actions):
        numbers = int(form == "mixed")
        return {tuple(gymnasium.spaces.flatten(space, action)[numbers:]) for action in actions}

    allowed = choices(space.sample(mask=mask) for _ in range(200))
    assert choices(action for single in loop.envs.singles for action in single.env.taken) == allowed
    assert choices(policy(np.eye(3)[0], False, mask=mask) for _ in range(30)) <= allowed


@pytest.mark.parametrize("agent", ["random", "dqn", "qmix"])
@pytest.mark.parametrize(
    "more", ["env.options.first=1", "env.options.first=15 env.mask=info", "env.frame_skip=3"]
)
def test_a_team_keeps_to_its_masks(agent, more):
    loop = play(start(configured("Shifts", f"agent={agent} {more}")), 200)
    assert set(loop.recent_returns) == set(evaluate(loop.agent.policy, loop.config)["returns"]) == {20}


def test_a_teams_later_mask_stops_the_run():
    with pytest.raises(rlrun.RunError, match=r"env\.mask=info"):
        play(start(configured("Shifts", "agent=dqn env.options.first=15")), 80)


def test_a_loaded_team_acts_for_the_players_that_it_is_given(tmp_path):
    policy = loaded(start(configured("Shifts", "agent=dqn env.options.a_leaves=5")), tmp_path)
    env, total = cases.Shifts(a_leaves=5), 0
    obs, infos = env.reset()
    with pytest.raises(ValueError, match="mask="):
        policy(obs)
    with pytest.raises(ValueError, match="'c' is not one of this team's players"):
        policy({"c": obs["a"]}, mask={})
    while env.agents:
        masks = {name: infos[name]["action_mask"] for name in env.agents}
        obs, rewards, *_, infos = env.step(policy({name: obs[name] for name in env.agents}, mask=masks))
        total += sum(rewards.values())
    assert total == 5 + 20


@pytest.mark.parametrize("first", [0, 99], ids=["masks", "no masks"])
def test_independent_learners_see_no_step_of_a_player_who_has_left(first):
    loop, seen = (
        start(configured("Shifts", f"agent=dqn env.options.a_leaves=5 env.options.first={first}")),
        [],
    )
    loop.agent.player_agent.observe = lambda obs, actions, step: seen.append(step)
    play(loop, 4 * 20)
    valid, ended = (np.array([getattr(step, name)[:2] for step in seen]) for name in ("valid", "terminated"))
    assert valid.T.tolist() == [[True] * 5 + [False] * 15, [True] * 20]
    assert [np.flatnonzero(own).tolist() for own in (valid & ended).T] == [[4], [19]]


@pytest.mark.parametrize("engine", ["compiled", "torch"])
@pytest.mark.parametrize("agent", ["vdn", "maddpg"])
def test_nothing_that_a_player_does_after_leaving_is_learned_from(agent, engine):
    words = (
        f"agent={agent} agent.engine={engine} agent.warmup_steps=16 agent.update_every=8 agent.batch_size=16"
    )
    words += f" env.options.a_leaves=5 env.options.first=99 env.options.continuous={agent == 'maddpg'}"

    def learned(action_when_gone):
        loop = start(configured("Shifts", words))
        observe = loop.agent.observe

        def changed(obs, actions, step):
            actions, is_gone = actions.copy(), obs[:, 1, 0] >= 5
            assert not is_present(obs[is_gone, 0]).any()
            actions[is_gone, 0] = action_when_gone
            observe(obs, actions, step)

        loop.agent.observe = changed
        assert play(loop, 200).clock.updates > 10
        return weights(loop)

    assert learned(0) == learned(1)
