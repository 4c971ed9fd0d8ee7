import numpy as np
import pytest

from rlrun.agents.neat import activate, packed
from rlrun.training.building.compose import compose
from tests.agents.rig import assert_resumes_exactly, configure, play, start

GROWING = "agent.population=20 agent.add_node=0.5 agent.add_link=0.8 env.num_envs=20"


def test_the_compiled_networks_compute_what_the_library_does():
    breeder = play(start(configure("neat", GROWING)), 1500).agent.breeder
    breeder.config.genome_config.activation_defs.add("sigmoid", lambda x: 1 / (1 + np.exp(-4.9 * x)))
    genomes, obs = breeder.population.population.values(), np.random.default_rng(0).normal(size=(20, 3)) / 3
    networks = [breeder.neat.nn.FeedForwardNetwork.create(genome, breeder.config) for genome in genomes]
    assert max(len(network.node_evals) for network in networks) > 5
    expected = [network.activate(row) for network, row in zip(networks, obs, strict=True)]
    np.testing.assert_allclose(
        activate(packed(breeder.wirings()), np.arange(20), obs, 3), expected, rtol=1e-9
    )


def test_grown_networks_in_several_species_resume_exactly(tmp_path):
    config = configure("neat", GROWING + " agent.threshold=1 agent.stagnation=2")
    assert play(start(config), 1000).agent.breeder.metrics()["species"] > 1
    assert_resumes_exactly(config, tmp_path, stop_at=1040, end=2000)


@pytest.mark.parametrize("same", [True, False])
def test_it_resumes_exactly_while_some_episodes_of_a_wave_have_ended(tmp_path, same):
    words = "agent=neat env=cartpole env.vectorised=false agent.population=8 env.num_envs=24"
    config = compose([*words.split(), f"agent.same_episodes={same}"])
    loop = start(config)
    while not (loop.clock.updates and 0 < loop.agent.active_envs.sum() < 20):
        play(loop, loop.clock.steps + 1)
    assert_resumes_exactly(config, tmp_path, stop_at=loop.clock.steps, end=loop.clock.steps + 6000)


@pytest.mark.parametrize("envs", [7, 12, 40])
def test_each_genome_is_judged_on_whole_episodes_of_its_own(envs):
    words = f"agent=neat env=cartpole agent.population=6 agent.episodes=2 env.num_envs={envs}"
    loop = start(compose(words.split()))
    while not loop.clock.updates:
        play(loop, loop.clock.steps + 1)
    returns = [episode[1] for episode in loop.unlogged]
    assert len(returns) == 12 and sum(returns) == loop.clock.steps
    assert loop.agent.metrics()["mean_fitness"] == pytest.approx(np.mean(returns))


@pytest.mark.parametrize("envs", [5, 12])
@pytest.mark.parametrize("same", [True, False])
def test_a_generation_can_share_its_episodes_and_the_next_has_others(envs, same):
    words = f"agent=neat env=cartpole agent.population=6 agent.episodes=2 env.num_envs={envs}"
    loop = start(compose([*words.split(), f"agent.same_episodes={same}"]))
    agent, starts = loop.agent, {}
    while loop.clock.updates < 2:
        for job, obs in zip(agent.jobs[agent.active_envs], loop.obs[agent.active_envs], strict=True):
            starts.setdefault((loop.clock.updates, job), tuple(obs))
        play(loop, loop.clock.steps + 1)
    assert len(starts) == 24 and len(set(starts.values())) == (4 if same else 24)
    assert all(starts[generation, job] == starts[generation, job % 2] for generation, job in starts) == same


@pytest.mark.slow
def test_it_solves_xor(cli):
    result = cli("train", "agent=neat", "env=xor", "--json")
    assert result["eval"]["metrics"] == {"right": 4, "right_sum": 1 + 2 + 3 + 4}
    assert cli("eval", "latest", "--json") == result["eval"]
