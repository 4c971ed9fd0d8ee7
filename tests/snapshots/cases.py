"""Short seeded runs of every agent on each engine, and of each kind of environment.

`python -m tests.snapshots.cases` stores their outcomes. Those that are stored were made by the release of
format 1, so run it only there, or after a change that is meant to alter what is learned.
`auto_defaults=false`, `env.read_as=flat`, `env.act_as=flat`, `env.mask=off` and
`agent.normalise_advantage=true` ask for what that release always did.
"""

from pathlib import Path

from rlrun.config.library import Library
from rlrun.runs import archive
from rlrun.training.building.compose import compose_job
from tests.agents.rig import play, start

STORED = Path(__file__).with_name("outcomes.safetensors")
UPDATES, MOST_STEPS = 100, 2400

# Each applies where the run uses it. Adam's usual epsilon would blow a gradient that is only rounding
# up to a whole step, and rounding differs between CPUs.
SMALL = """
    auto_defaults=false seed=3 device=cpu threads=1 train.steps=4000 env.num_envs=4 env.max_episode_steps=25
    network.hidden=[12,10] agent.lr=0.003 agent.optimiser_eps=1e-3 agent.update_every=8
    agent.warmup_steps=24 agent.batch_size=8
    agent.replay.capacity=300 agent.epochs=2 agent.atoms=7 agent.mixer_width=4 agent.population=8
    explore.network.hidden=[8] explore.network.optimiser_eps=1e-3 explore.network.batch_size=4
"""
SCALED = "agent.normalise_obs=true agent.normalise_reward=true agent.reward_clip=3"
OWN_ENV = "env=gym env.id=tests.formats.own:Stored"
OWN_AGENT = "agent=random agent._target_=tests.formats.own.Averaging agent.lr=0.01"
UNEVEN = "env=pettingzoo env.id=tests.teams:Uneven env.picture_size=4 env.grey=true"
SCREEN = "network.convs=[[3,4,2]] network.hidden=[8]"

ON_BOTH_ENGINES = {
    "dqn": "agent=dqn env=flappybird",
    "dqn-hard-huber": "agent=dqn env=cartpole agent.double=false agent.loss=huber agent.target_update=hard "
    "agent.target_every=50 agent.max_grad_norm=0.5 network.activation=tanh",
    "dqn-scaled-dueling": f"agent=dqn env=acrobot agent.dueling=true agent.optimiser=rmsprop {SCALED}",
    "dqn-no-target": "agent=dqn env=chain agent.target_update=none explore=ucb1 agent.n_step=1",
    "dqn-pretrained": "agent=dqn env=bridge agent.pretrain=true network.init=small explore=softmax",
    "dqn-evalues": "agent=dqn env=mountaincar_sparse explore=evalue explore.use=reward",
    "rainbow-quiet": "agent=rainbow env=catcher agent.noisy=false",
    "ppo": "agent=ppo env=catcher agent.update_every=32",
    "ppo-continuous": f"agent=ppo env=pendulum agent.update_every=32 agent.log_std=-0.5 {SCALED}",
    "a2c": "agent=a2c env=cartpole env.compiled=false",
    "a2c-shared": "agent=a2c env=pendulum agent.shared_network=true agent.optimiser=sgd agent.momentum=0.5",
    "reinforce": "agent=reinforce env=cartpole env.vectorised=false env.max_episode_steps=6",
    "reinforce-plain": "agent=reinforce env=pendulum agent.baseline=false env.max_episode_steps=5 "
    "agent.normalise_advantage=true",
    "qmix": "agent=qmix env=rideshare env.options.variable=true",
    "qmix-masked": f"agent=qmix {UNEVEN} agent.replay.prioritised=true agent.normalise_obs=true",
    "vdn": "agent=vdn env=simple_spread env.compiled=false agent.double=false",
    "maddpg": "agent=maddpg env=tennis agent.noise=ou",
    "maddpg-own": f"agent=maddpg env=tennis agent.critic_sees=own agent.loss=mse {SCALED}",
    "independent-dqn": f"agent=dqn {UNEVEN} env.frame_stack=2",
    "independent-ppo": "agent=ppo env=tennis agent.update_every=16",
    "rps": "agent=dqn env=rps",
    "multidiscrete-dqn": f"agent=dqn {OWN_ENV}Knobs-v0",
    "multidiscrete-ppo": f"agent=ppo {OWN_ENV}Knobs-v0 env.act_as=flat",
    "dict-dqn": f"agent=dqn {OWN_ENV}Keyed-v0 env.frame_stack=2 agent.normalise_obs=true",
    "dict-ppo": f"agent=ppo {OWN_ENV}Keyed-v0 agent.normalise_obs=true",
    "board": f"agent=a2c {OWN_ENV}Board-v0 network=mlp env.read_as=flat",
    "masked": f"agent=dqn {OWN_ENV}Masked-v0 env.mask=off",
}
CASES = {
    f"{name}-{engine}": f"{words} agent.engine={engine}"
    for name, words in ON_BOTH_ENGINES.items()
    for engine in ("compiled", "torch")
}
CASES |= {
    "rainbow": "agent=rainbow agent.engine=torch env=cartpole",
    "dqn-pixels": f"agent=dqn env=catcher env.obs=pixels env.pixels.size=12 {SCREEN}",
    "dqn-dropout": "agent=dqn agent.engine=torch env=snake network.dropout=0.2 network.norm=layer",
    "dqn-own-network": "agent=dqn env=cartpole network._target_=tests.networks.own.Lazy",
    "ppo-pixels": f"agent=ppo env=pong env.obs=pixels env.pixels.size=12 {SCREEN}",
    "ddpg": "agent=ddpg agent.engine=torch env=pendulum agent.noise=ou agent.n_step=3",
    "td3": f"agent=td3 agent.engine=torch env=pendulum agent.replay.prioritised=true {SCALED}",
    "td3-dropout": "agent=td3 agent.engine=torch env=pendulum network.dropout=0.1",
    "td3-independent": "agent=td3 agent.engine=torch env=tennis",
    "sac": "agent=sac agent.engine=torch env=pendulum",
    "sac-fixed": "agent=sac agent.engine=torch env=pendulum agent.learn_temperature=false "
    f"agent.twin_critics=false {SCALED}",
    "q_learning": "agent=q_learning env=gridworld env.options.slip=0.2 explore=count",
    "q_learning-lake": "agent=q_learning env=gym env.id=FrozenLake-v1 agent.first_q=1",
    "q_learning-network": "agent=q_learning env=chain explore=evalue explore.counter=network",
    "sarsa": "agent=sarsa env=flipping_chain explore=lll",
    "value_iteration": "agent=value_iteration env=bridge",
    "neat": "agent=neat env=cartpole agent.add_node=0.5 agent.episodes=1 env.num_envs=3",
    "neat-xor": "agent=neat env=xor",
    "random": "agent=random env=pendulum",
    "random-masked": f"agent=random {UNEVEN}",
    "greedy": "agent=greedy env=rideshare",
    "round_robin": "agent=round_robin env=rideshare env.options.variable=true",
    "scripted": "agent=scripted env=tennis",
    "own-agent": f"{OWN_AGENT} {OWN_ENV}Keyed-v0",
    "own-agent-knobs": f"{OWN_AGENT} {OWN_ENV}Knobs-v0",
    "own-agent-masked": f"{OWN_AGENT} {UNEVEN}",
    "atari": f"agent=a2c env=atari env.size=16 env.num_envs=2 {SCREEN}",
    "doom": f"agent=dqn env=doom env.size=16 env.num_envs=2 {SCREEN}",
}
LIBRARY = Library()


def outcome(words: str) -> dict:
    config = compose_job(["~preset", *SMALL.split(), *words.split()], LIBRARY, {})
    assert not config.left_out.keys() & {word.partition("=")[0] for word in words.split()}, config.left_out
    loop = start(config)
    try:
        while loop.clock.updates < UPDATES and loop.clock.steps < MOST_STEPS:
            play(loop, loop.clock.steps + 1)
    finally:
        loop.close()
    return {
        "counts": [loop.clock.steps, loop.clock.episodes, loop.clock.updates],
        "returns": [episode[1] for episode in loop.unlogged][-50:],
        "metrics": loop.agent.metrics(),
        "policy": loop.policy_state(),
    }


if __name__ == "__main__":
    archive.write(STORED, {}, {name: outcome(words) for name, words in CASES.items()})
