"""A typed key changes what a run does, or is refused. A key that is refused changes nothing."""

import contextlib
import dataclasses
import pickle

import pytest
import torch

import rlrun
from rlrun.agents import pretrain
from rlrun.config.layers import changed, flattened
from rlrun.config.switches import UnusedKeys
from rlrun.errors import UserError
from rlrun.runs import archive
from rlrun.runs.migrations import migrated_config
from rlrun.training.building.check import check
from rlrun.training.building.unused import refuse_unused
from tests.agents.rig import AGENTS, RULES, build, composed, configure, parsed, play, start

# Few updates, and each large, so that every setting shows soon.
BRIEF = """
    train.steps=64 agent.engine=torch agent.warmup_steps=16 agent.update_every=12 agent.replay.capacity=48
    agent.lr=0.3 agent.target_every=24 agent.v_min=-1 agent.v_max=2 agent.sequence_length=4 agent.burn_in=2
    agent.population=24 agent.stagnation=4 agent.threshold=0.5 agent.add_link=0.5 agent.species=[1,2]
    schedule.epsilon.length=60 schedule.lr.length=60 schedule.lr.end=0.2 schedule.clip.start=0.02
    schedule.clip.length=60 schedule.bonus.length=60 schedule.entropy.length=60
    schedule.discount.length=60 schedule.discount.end=0.5 schedule.anchor.length=60
    explore.network.lr=0.1 explore.network.capacity=32
"""
# By the end of a key, the values to try. Any other flag is turned, and any other number halved.
OTHERS = parsed("""
    engine=[compiled,torch] precision=[bfloat16] optimiser=[rmsprop,adam] loss=[huber,mse]
    noise=[ou,gaussian] target_update=[hard,soft] mixer=[sum,monotonic] critic_sees=[own,all]
    function=[tests.diagnosis.cases:always_second]
    max_grad_norm=[1e-4] reward_clip=[0.1] shared_network=[true] target_entropy=[9] dueling_hidden=[[5],[6]]
    target_noise_clip=[0.01] gradient_steps=[2] actor_delay=[3] episodes=[2] species=[[20,30]]
    stagnation=[1] threshold=[9] capacity=[12] update_every=[40] hidden=[[5]] activation=[tanh]
    norm=[layer] init=[small] convs=[[[2,2,2]]] padding=[valid] head=[[5],[6]] cell=[lstm] of=[state]
    use=[reward,action] bonus=[inverse] lll_on=[epsilon,softmax] counter=[network,table]
    with_epsilon=[true,false] shape=[cosine] unit=[episodes] factor=[0.9] end=[0.9] clip.start=[0.001]
    normaliser=[invariant,clipped] entropy_per_number=[9] bound_penalty=[1]
    critics=[3,4] critic_layer_norm=[true] quantiles=[4] hindsight=[0.5]
    snapshot_every=[8] latest_share=[0] explore.weight=[0.01] bonus.start=[0.01] bonus.end=[99]
""")
PIXELS = "env.options.obs=pixels"
E_NETWORK = "explore.counter=network network.activation=elu"  # which keeps it on PyTorch
CHANGING = " ".join(f"schedule.{curve}.shape=multiplicative" for curve in ("clip", "entropy", "bonus"))
# Each of these turns switches the other way, for the agents that have all its keys.
SWITCHES = [
    "agent.optimiser=sgd agent.replay.prioritised=true agent.normalise_reward=true",
    "agent.optimiser=sgd agent.entropy_weight=0 env.options.actions=bounded agent.normalise_reward=true",
    "agent.optimiser=rmsprop agent.layer_norm=false agent.normalise_reward=true",
    "agent.target_update=hard",
    "agent.target_update=none",
    "agent.distributional=true agent.dueling=true agent.noisy=true",
    "agent.distributional=false agent.dueling=false agent.noisy=false",
    "agent.noise=ou agent.target_noise=0.5",
    "agent.noise=ou agent.learn_temperature=false",
    "agent.noise=ou agent.critic_sees=own",
    "agent.quantiles=4 agent.critics=null",
    "agent.mixer=monotonic",
    "agent.baseline=false",
    f"agent.value_weight=0.5 {CHANGING}",
]
SCENES = {agent: [{}] for agent in AGENTS}
for agent in "dqn", "rainbow", "a2c", "ppo", "mappo":
    SCENES[agent].append({"network": "gru", "overrides": "network.hidden=[] network.memory.size=4"})
SCENES["dqn"] += [
    {"network": "linear"},
    {"network": "linear", "overrides": "agent.dueling=true agent.dueling_hidden=[4]"},
    {"network": "gru", "overrides": "network.hidden=[] network.memory.size=4 network.memory.head=[4]"},
    {"network": "cnn", "overrides": f"{PIXELS} network.hidden=[] network.convs=[[2,8,4]]"},
    {"network": "grid", "overrides": f"{PIXELS} network.convs=[[2,3,2]]"},
    {"overrides": "schedule.lr.shape=constant schedule.epsilon.shape=constant schedule.epsilon.start=0.5"},
    {"overrides": "schedule.lr.shape=staircase schedule.lr.length=20 schedule.epsilon.shape=multiplicative"},
    {"overrides": "schedule.lr.shape=multiplicative schedule.lr.factor=0.99"},
    {"explore": "softmax"},
]
SCENES["rainbow"] += [{"explore": "softmax", "overrides": "explore.with_epsilon=true"}]
SCENES["pqn"] += [{"network": "linear"}]
SCENES["q_learning"] += [{"explore": rule, "overrides": CHANGING} for rule in RULES] + [
    {"explore": "evalue", "overrides": "explore.use=reward"},
    {"explore": "lll", "overrides": "explore.lll_on=epsilon"},
    {"explore": "evalue", "overrides": E_NETWORK},
    {"explore": "lll_counts", "overrides": f"{E_NETWORK} explore.network.update_every=0"},
    {"explore": "evalue", "overrides": f"{E_NETWORK} explore.network.optimiser=sgd"},
]
# The sections of which each key shows in at least one of the agent's runs. For any other, that is `agent`.
WHOLLY_USED = {
    "dqn": ("agent.", "network.", "schedule.lr.", "schedule.epsilon."),
    "ppo": ("agent.", "schedule.clip.", "schedule.entropy."),
    "q_learning": ("agent.", "explore.", "schedule.bonus."),
}
LONGER = {
    "dqn": "agent.update_every=6",
    "neat": "train.steps=1500",
    "q_learning": "train.steps=200",
    "sarsa": "train.steps=200",
}


def scenes(agent):
    """The agent's runs: with its defaults, and then with each switch turned."""
    wishes = BRIEF + LONGER.get(agent, "")
    configs = [configure(agent, wishes=wishes, **scene) for scene in SCENES[agent]]
    known = flattened(configs[0].values)
    return configs + [
        configure(agent, words, wishes=wishes) for words in SWITCHES if parsed(words).keys() <= known.keys()
    ]


def keys_of(config):
    groups = ("agent", "network", "explore", "schedule", "selfplay")
    values = {f"network.{name}": value for name, value in dataclasses.asdict(config.setup.network).items()}
    values |= flattened({group: config.values[group] for group in groups})
    return {key: value for key, value in values.items() if not key.endswith((".name", "._target_"))}


def other_values(key, value):
    for name in sorted(OTHERS, key=len, reverse=True):
        if key.endswith(f".{name}"):
            return [other for other in OTHERS[name] if other != value]
    if isinstance(value, bool):
        return [not value]
    return [value // 2 or 2] if isinstance(value, int) else [value / 2 or 0.5]


def outcome(config):
    """What was played and learned, and what shows the keys that may leave both alone in so short a run."""
    with contextlib.closing(start(config)) as loop:
        agent, seen = loop.agent, []
        if isinstance(agent, rlrun.TD3):  # for `bound_penalty`, which acts only far out
            agent.policy.actor.out.bias.data += 2.5
        act, scores = agent.act, getattr(getattr(agent, "exploration", None), "scores", None)

        def noted(values):
            seen.append(values.round(5).tobytes())
            return values

        agent.act = lambda obs: seen.append(loop.clock.updates) or act(obs)  # for `overlap`
        if scores:  # for a bonus, which need not change the best action
            agent.exploration.scores = lambda q, obs: noted(scores(q, obs))
        play(loop)
        del agent.act
        reuses_patches = getattr(getattr(agent.policy, "net", None), "reusing", None)
        loss = agent.metrics().get("loss")  # for a twin critic, which may never be the lower
        return loop.unlogged, archive.sha256(loop.policy_state()), seen, reuses_patches, loss


def is_refused(config, key):
    try:
        refuse_unused(config, [key])
    except UnusedKeys as error:
        assert error.keys.keys() == {key}
        return True
    return False


def changes_the_run(config, before, key, value):
    """None if the value itself is refused, as `agent.engine=compiled` is for convolutions."""
    try:
        other = check(changed(config.values, {key: value}))
        return other.setup.engine.is_compiled > config.setup.engine.is_compiled or outcome(other) != before
    except UserError:
        return None


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS)
def test_each_key_changes_the_run_or_is_refused(agent, monkeypatch):
    monkeypatch.setattr(pretrain, "MOST_STEPS", 2)
    walked, used, ignored = set(), set(), []
    for number, config in enumerate(scenes(agent)):
        before, refused = outcome(config), {}
        for key, value in keys_of(config).items():
            walked.add(key)
            if is_refused(config, key):
                refused[key] = other_values(key, value)[0]
                continue
            results = []
            for other in other_values(key, value):
                results.append(changes_the_run(config, before, key, other))
                if results[-1]:
                    used.add(key)
                    break
            if False in results and True not in results:
                ignored.append((number, key))
        for key in "agent.normalise_obs", "network.convs":  # their other values do not fit the observation
            refused.pop(key, None)
        assert outcome(check(changed(config.values, refused))) == before, f"scene {number}: one of {refused}"
    assert not ignored, ignored
    never_used = walked - used - {"agent.precision"}  # not every CPU has bfloat16
    never_used -= {"agent.replay.hindsight"}  # it needs goals, which test_hindsight.py has
    never_used -= {"agent.shared_network"} if agent == "mappo" else set()  # it refuses the other value
    assert not [key for key in never_used if key.startswith(WHOLLY_USED.get(agent, "agent."))]


def refusal(agent, words, **more):
    """The message for the first of `words`, or None if it has an effect."""
    try:
        refuse_unused(configure(agent, words, **more), [words.partition("=")[0]])
    except UnusedKeys as error:
        return str(error)
    return None


SUBCLASS = "agent._target_=tests.agents.test_switches.Subclass"


class Subclass(rlrun.DQN):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Settings(rlrun.DQN.Settings):
        v_max: float


@pytest.mark.parametrize(
    ("agent", "words", "switch"),
    [
        ("dqn", "agent.atoms=51", "agent.distributional=true"),
        ("dqn", "agent.dueling_hidden=[4,4]", "agent.dueling=true"),
        ("dqn", f"agent.atoms=21 {SUBCLASS}", "agent.distributional=true"),
        ("dqn", "agent.burn_in=4", "a network with memory: network=gru or lstm"),
        ("sac", "agent.replay.alpha=0.5", "agent.replay.prioritised=true"),
        ("ppo", "agent.momentum=0.9", "agent.optimiser=rmsprop or sgd"),
        ("ppo", "selfplay.pool_size=3", "a turn-based game"),
        ("ppo", "schedule.clip.factor=0.5", "schedule.clip.shape=multiplicative or staircase"),
        ("pqn", "network.norm=none", "agent.layer_norm=false, for pqn"),
        ("rainbow", "schedule.epsilon.end=0.1", "agent.noisy=false"),
        ("sarsa", "network.hidden=[8]", "an agent that has a network"),
    ],
)
def test_a_refusal_names_the_key_the_value_and_the_switch(agent, words, switch):
    assert refusal(agent, words) == f"{words.split()[0]} has no effect in this run: it needs {switch}."


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ("dqn", f"schedule.clip.start=0.1 {SUBCLASS}"),
        ("dqn", f"agent.v_max=5 {SUBCLASS}"),
        ("rainbow", "schedule.epsilon.end=0.1 eval.deterministic=false"),
        ("ddpg", "agent.target_noise_clip=0.1 train.changes=[{step:50,agent.target_noise:0.2}]"),
    ],
)
def test_a_key_that_only_a_subclass_an_evaluation_or_a_later_phase_reads_is_kept(agent, words):
    assert refusal(agent, words) is None


@pytest.mark.parametrize("agent", ["random", "value_iteration", "neat", "ppo"])
def test_what_is_passed_to_every_run_alike_is_never_refused(agent):
    config = configure(agent)
    sections = ("agent.", "network.", "explore.", "schedule.", "selfplay.", "env.", "data.")
    keys = [key for key in flattened(config.values) if not key.startswith(sections)]
    refuse_unused(config, [*keys, "env.num_envs", "network", "network.name", "schedule", "explore"])


def test_self_play_takes_its_keys():
    values = composed("ppo", env="tictactoe")
    keys = [f"selfplay.{name}" for name in values["selfplay"]]
    refuse_unused(check(values), keys)
    with pytest.raises(UnusedKeys) as raised:
        refuse_unused(check(changed(values, {"selfplay.snapshot_every": 0})), keys)
    assert raised.value.keys.keys() == {"selfplay.pool_size"}


def test_neats_same_episodes_need_a_seed_for_each_environment():
    values = changed(composed("neat"), {"env.id": "CartPole-v1", "agent.same_episodes": True})
    refuse_unused(check(values), ["agent.same_episodes"])
    outside = changed(values, {"env.compiled": False})
    with pytest.raises(UnusedKeys, match=r"env\.vectorised=false"):
        refuse_unused(check(outside), ["agent.same_episodes"])
    refuse_unused(check(changed(outside, {"env.vectorised": False})), ["agent.same_episodes"])


class Own(torch.nn.Linear):
    def __init__(self, obs_shape, outputs, dropout=0):
        super().__init__(obs_shape[0], outputs)


def test_a_key_that_a_users_module_does_not_take_is_refused():
    own = "network._target_=tests.agents.test_switches.Own"
    assert refusal("dqn", f"network.dropout=0.1 {own}") is None
    assert "Own takes no `hidden`" in refusal("dqn", f"network.hidden=[4] {own}")


def test_keys_that_are_no_settings_are_named_for_a_sweep():
    with pytest.raises(UnusedKeys, match=r"agent\.lr=-1") as raised:
        configure("dqn", "agent.alpha=1 agent.replay.gamma=1 agent.lr=-1")
    again = pickle.loads(pickle.dumps(raised.value))  # as from a worker
    assert again.keys.keys() == {"agent.alpha", "agent.replay.gamma"}
    assert str(again) == str(raised.value)


def test_a_file_may_hold_the_streams_widths_while_dueling_is_off():
    assert outcome(configure("dqn", "agent.dueling_hidden=[4]", wishes=BRIEF)) == outcome(
        configure("dqn", wishes=BRIEF)
    )


def test_pqn_has_batch_norm_or_refuses_it():
    with pytest.raises(UserError, match=r"network\.norm=batch .* Add agent\.layer_norm=false"):
        configure("pqn", "network.norm=batch")
    net = build("pqn", "network.norm=batch agent.layer_norm=false").policy.net
    assert isinstance(net.norm0, torch.nn.BatchNorm1d)


def test_a_stored_pqn_that_asked_for_batch_norm_keeps_the_layer_norm_that_it_had():
    stored = changed(configure("pqn").values, {"network.norm": "batch"})
    config = check(migrated_config(stored))
    assert config.values["network"]["norm"] == "layer"
    assert isinstance(config.policy_as_defined().net.norm0, torch.nn.LayerNorm)
