"""Times a loop that is all JAX, in PureJaxRL's manner: `python -m benchmarks.peer_jax AGENT STEPS`.

It trains on gymnax's CartPole, on one core, with the settings of `rivals.ALL_JAX` and no logging. It prints
the mean length of its last episodes, and its steps a second with compiling left out.
"""

import os
import sys
import time
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import optax
from jax import random

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # JAX sizes its thread pools at its first use
ENVS, GAMMA = 32, 0.99
ENV, RULES = gymnax.make("CartPole-v1")


def new_mlp(key: Any, outputs: int) -> Any:
    shapes = zip(random.split(key, 3), (4, 64, 64), (64, 64, outputs), strict=True)
    return [(random.uniform(k, (a, b), minval=-1) / a**0.5, jnp.zeros(b)) for k, a, b in shapes]


def mlp(layers: Any, x: Any) -> Any:
    for weight, bias in layers[:-1]:
        x = jax.nn.relu(x @ weight + bias)
    return x @ layers[-1][0] + layers[-1][1]


def pick(rows: Any, columns: Any) -> Any:
    return jnp.take_along_axis(rows, columns[:, None], 1)[:, 0]


def reset(key: Any) -> Any:
    return jax.vmap(ENV.reset, (0, None))(random.split(key, ENVS), RULES)


def step(key: Any, state: Any, action: Any) -> Any:
    """Returns the observations, the states, the rewards, and which episodes ended."""
    obs, state, reward, *ends, _ = jax.vmap(ENV.step, (0, 0, 0, None))(
        random.split(key, ENVS), state, action, RULES
    )
    return obs, state, reward, ends[0] | ends[-1]


def descend(optimiser: Any, loss: Any, weights: Any, moments: Any) -> Any:
    change, moments = optimiser.update(jax.grad(loss)(weights), moments)
    return optax.apply_updates(weights, change), moments


def dqn(key: Any, steps: int) -> Any:
    rounds, length, optimiser = steps // ENVS, 32_000 // ENVS, optax.adam(1e-3)

    def play_and_learn(carry: Any, time: Any) -> Any:
        key, obs, state, net, target, moments, replay = carry
        key, explore, choose, move, draw = random.split(key, 5)
        epsilon = jnp.maximum(0.05, 1 - 5 * time / rounds)
        greedy, anything = mlp(net, obs).argmax(1), random.randint(choose, (ENVS,), 0, 2)
        action = jnp.where(random.uniform(explore, (ENVS,)) < epsilon, anything, greedy)
        next_obs, state, reward, done = step(move, state, action)
        taken = obs, action, reward, done, next_obs
        replay = [ring.at[time % length].set(new) for ring, new in zip(replay, taken, strict=True)]

        slots = random.randint(draw, (128,), 0, jnp.minimum(time + 1, length) * ENVS)
        o, a, r, d, following = (ring[slots // ENVS, slots % ENVS] for ring in replay)
        wanted = r + GAMMA * ~d * mlp(target, following).max(1)
        net, moments = descend(optimiser, lambda w: ((pick(mlp(w, o), a) - wanted) ** 2).mean(), net, moments)
        target = jax.lax.cond(time % (2048 // ENVS) == 0, lambda: net, lambda: target)
        return (key, next_obs, state, net, target, moments, replay), done.mean()

    net, (obs, state) = new_mlp(key, 2), reset(key)
    columns = ((4,), float), ((), int), ((), float), ((), bool), ((4,), float)
    replay = [jnp.zeros((length, ENVS, *shape), kind) for shape, kind in columns]
    start = key, obs, state, net, net, optimiser.init(net), replay
    return jax.lax.scan(play_and_learn, start, jnp.arange(rounds))[1]


def ppo(key: Any, steps: int) -> Any:
    length, optimiser = 128, optax.chain(optax.clip_by_global_norm(0.5), optax.adam(1e-3, eps=1e-5))

    def loss(nets: Any, obs: Any, action: Any, old_log_prob: Any, advantage: Any, returns: Any) -> Any:
        logs = jax.nn.log_softmax(mlp(nets[0], obs))
        ratio = jnp.exp(pick(logs, action) - old_log_prob)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = jnp.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage).mean()
        entropy = -(jnp.exp(logs) * logs).sum(1).mean()
        return -gain + 0.5 * ((mlp(nets[1], obs)[:, 0] - returns) ** 2).mean() - 0.01 * entropy

    def play_and_learn(carry: Any, key: Any) -> Any:
        obs, state, nets, moments = carry

        def play(carry: Any, key: Any) -> Any:
            (obs, state), (choose, move) = carry, random.split(key)
            logs = jax.nn.log_softmax(mlp(nets[0], obs))
            action = random.categorical(choose, logs)
            next_obs, state, reward, done = step(move, state, action)
            return (next_obs, state), (obs, action, pick(logs, action), reward, done, mlp(nets[1], obs)[:, 0])

        def look_back(later: Any, now: Any) -> Any:
            (advantage, next_value), (reward, done, value) = later, now
            advantage = reward + GAMMA * ~done * (next_value + 0.95 * advantage) - value
            return (advantage, value), advantage

        def update(carry: Any, rows: Any) -> Any:
            return descend(optimiser, lambda w: loss(w, *(each[rows] for each in rollout)), *carry), None

        keys = random.split(key, length + 4)
        (obs, state), (*acted, reward, done, value) = jax.lax.scan(play, (obs, state), keys[:length])
        last = jnp.zeros(ENVS), mlp(nets[1], obs)[:, 0]
        advantage = jax.lax.scan(look_back, last, (reward, done, value), reverse=True)[1]
        rollout = [each.reshape(-1, *each.shape[2:]) for each in (*acted, advantage, advantage + value)]
        order = jax.vmap(lambda key: random.permutation(key, length * ENVS))(keys[length:])
        nets, moments = jax.lax.scan(update, (nets, moments), order.reshape(-1, 256))[0]
        return (obs, state, nets, moments), done.mean()

    actor, critic, rounds = random.split(key, 3)
    nets = new_mlp(actor, 2), new_mlp(critic, 1)
    start = *reset(key), nets, optimiser.init(nets)
    return jax.lax.scan(play_and_learn, start, random.split(rounds, steps // (length * ENVS)))[1]


if __name__ == "__main__":
    train, steps, key = {"dqn": dqn, "ppo": ppo}[sys.argv[1]], int(sys.argv[2]), random.PRNGKey(0)
    compiled = jax.jit(train, static_argnums=1).lower(key, steps).compile()
    started = time.perf_counter()
    ends = compiled(key).block_until_ready()
    seconds = time.perf_counter() - started
    print(1 / ends[-len(ends) // 10 :].mean(), steps / seconds)
