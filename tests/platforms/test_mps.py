"""`device=mps` without a Mac: what we ask of PyTorch, held to what its own sources say that MPS has."""

import functools
from importlib.resources import files
from types import SimpleNamespace

import pytest
import torch
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rlrun.networks import optimiser
from rlrun.training.global_random import GlobalRandom
from tests.agents.rig import configure, play, start
from tests.agents.test_every_agent import CASES, configured

pytestmark = pytest.mark.slow
PIXELS = "env.options.obs=pixels network.convs=[[2,3,2]]"


@functools.cache
def lacking_on_mps():
    """Operations that have a kernel for each device, and none for this one."""
    text = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    known = {each["func"].partition("(")[0]: each for each in yaml.load(text, yaml.CSafeLoader)}

    def kernels(operation):
        delegate = known.get(operation.get("structured_delegate"), {})
        return (
            " ".join([*operation.get("dispatch", ()), *delegate.get("dispatch", ())])
            .replace(",", " ")
            .split()
        )

    return {
        name
        for name, operation in known.items()
        if "CPU" in (has := kernels(operation))
        and not any(each == "MPS" or each.startswith("Composite") for each in has)
        and "mkldnn" not in name  # PyTorch's own choice on a CPU
    }


TORCH = "agent.engine=torch"  # which is what runs on that device


class Watching(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.dtypes = set(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.operations.add(operation.name().removeprefix("aten::"))
        self.dtypes |= {each.dtype for each in tree_leaves([args, result]) if torch.is_tensor(each)}
        return result


@pytest.mark.parametrize(
    "make",
    [
        *(functools.partial(configured, case) for case in CASES if case[2] == "torch"),
        lambda: configure("dqn", f"{TORCH} {PIXELS} network.conv_batch_norm=true agent.optimiser=rmsprop"),
        lambda: configure(
            "rainbow", f"{TORCH} {PIXELS} network.memory={{cell:lstm,size:8}} agent.optimiser=sgd"
        ),
        lambda: configure("ppo", f"{TORCH} network.memory={{cell:gru,size:8}} agent.normalise_obs=true"),
        lambda: configure(
            "sac", "agent.engine=torch agent.replay.prioritised=true agent.normalise_reward=true"
        ),
    ],
)
def test_training_needs_no_float64_and_no_operation_that_mps_lacks(make):
    loop = start(make())  # networks are made on the CPU, and then moved
    with Watching() as seen:
        play(loop, 64)
    assert loop.clock.updates and torch.float32 in seen.dtypes and torch.float64 not in seen.dtypes
    assert lacking_on_mps() and not seen.operations & lacking_on_mps()


@pytest.mark.parametrize("kind", ["sgd", "rmsprop"])
def test_a_device_without_foreach_steps_and_takes_over_a_cpus_state(kind):
    """PyTorch refuses `foreach` on its `meta` device, as it does on `mps`."""
    settings = SimpleNamespace(optimiser=kind, optimiser_eps=1e-8, momentum=0.9, max_grad_norm=1.0)
    first, second = (torch.ones(2, device=device, requires_grad=True) for device in ("cpu", "meta"))
    before, after = (optimiser.Optimiser([weight], settings) for weight in (first, second))
    before.minimise(first.sum(), 0.1)
    after.load_state_dict(before.state_dict())
    with Watching() as seen:
        after.minimise(second.sum(), 0.1)
    assert second.grad is None and seen.operations and not any("foreach" in name for name in seen.operations)


def test_its_generator_is_saved_and_restored(monkeypatch):
    generator = torch.Generator()  # stands in for the device's
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "get_rng_state", generator.get_state)
    monkeypatch.setattr(torch.mps, "set_rng_state", generator.set_state)
    state, drawn = GlobalRandom().state_dict(), torch.rand(3, generator=generator)
    GlobalRandom().load_state_dict(state)
    assert torch.equal(torch.rand(3, generator=generator), drawn)
