"""Converts an agent that the compiled engine saved, in format 2 or earlier, to PyTorch's stored form."""

import itertools
from typing import Any

import numpy as np

from rlrun.attributes import to_numpy

Tree = dict[str, Any]
# PyTorch's names for the running means and squares of each optimiser.
NAMES = {
    "adam": ("exp_avg", "exp_avg_sq"),
    "rmsprop": ("momentum_buffer", "square_avg"),
    "sgd": ("momentum_buffer",),
}


def in_one_form(agent: Tree, config: Tree) -> None:
    """Converts a saved agent to PyTorch's stored form, in place."""
    if agent["policy"].keys() == {"each"} and "clock" in agent.get("each", ()):  # independent learners
        agent = agent["each"]
    if agent.keys() >= {"latest_q", "target", "replay", "normalisers"}:  # DQN, or a subclass of it
        q = agent.pop("latest_q")
        agent["max_q"] = None if q is None else float(to_numpy(q).max(1).mean())
    if not config["agent"]["_target_"].startswith("rlrun."):
        return
    if "optimiser" in (counter := agent.get("explore", {}).get("counter", {})):
        _convert(counter["optimiser"], [counter["net"]], config["explore"]["network"]["optimiser"])
    policy, kind = agent["policy"], config["agent"].get("optimiser")
    if "optimiser" in agent:
        nets = [policy[name] for name in ("net", "actor", "critic", "log_std") if policy.get(name)]
        _convert(agent["optimiser"], [*nets, *agent.get("mixing", ())], kind)
    if "critic_optimiser" in agent:
        _convert(agent["critic_optimiser"], agent["critics"]["online"], kind)
        _convert(agent["actor_optimiser"], [policy["actor"]], kind)
    if "critic_optimisers" in agent:
        optimisers = [*agent["critic_optimisers"], *agent["actor_optimisers"]]
        for optimiser, net in zip(optimisers, [*agent["critics"], *policy["actors"]], strict=True):
            _convert(optimiser, [net], kind)
    if isinstance(agent.get("log_temperature"), dict):
        import torch

        agent["log_temperature"] = torch.tensor(agent["log_temperature"]["bias"][0])
        _convert(agent["temperature_optimiser"], [{"bias": np.zeros(())}], kind)


def _convert(optimiser: Tree, nets: list[Tree], kind: str) -> None:
    if "means" not in optimiser:
        return
    averages = [
        [part for flat, net in zip(optimiser.pop(name), nets, strict=True) for part in _by_weight(flat, net)]
        for name in ("means", "squares")
    ]
    step = np.array(optimiser.pop("steps"), np.float32)
    state = [
        {"step": step, **dict(zip(NAMES[kind], pair, strict=False))} for pair in zip(*averages, strict=True)
    ]
    optimiser.update(state=dict(enumerate(state)), param_groups=[{"params": list(range(len(state)))}])


def _by_weight(flat: np.ndarray, net: Tree) -> list[np.ndarray]:
    """Splits one of the compiled engine's flat arrays into an array for each of the network's weights.

    A layer was a block with a row for each input, then its bias, then any norm's gains and biases. Its width
    was padded to a multiple of 8, and so were the next layer's inputs.
    """
    if "bias" in net:
        return [flat.reshape(net["bias"].shape)]
    hidden = itertools.takewhile(lambda i: f"dense{i}.bias" in net, itertools.count())
    parts, start, rows = list[np.ndarray](), 0, 0
    for layer, norm in [*((f"dense{i}", f"norm{i}.bias" in net) for i in hidden), ("out", False)]:
        outputs, inputs = net[f"{layer}.weight"].shape
        rows, width = rows or inputs, outputs + -outputs % 8
        block = flat[start : (start := start + (rows + 1 + 2 * norm) * width)].reshape(-1, width)[:, :outputs]
        parts, rows = [*parts, block[:inputs].T, *block[rows:]], width
    return parts
