"""Runs one function in PyTorch, in the plain interpreter, and on the kernels."""

import numpy as np
import torch

from rlrun.compiler.interpreter import interpret
from rlrun.compiler.program import Program
from rlrun.compiler.recording import record


def normal(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32))


def with_gradients(function, inputs):
    """Its results, and the gradient at each float input of a weighted sum of them."""

    def results():
        leaves = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
        found = function(*leaves)
        found = list(found) if isinstance(found, tuple | list) else [found]
        terms = [(y * torch.arange(y.numel()).view(y.shape).cos()).sum() for y in found if y.requires_grad]
        wanted = [x for x in leaves if x.requires_grad]
        gradients = torch.autograd.grad(sum(terms), wanted, allow_unused=True) if terms else []
        return [y.detach() for y in [*found, *gradients] if y is not None]

    return results


def recorded(results, draws=None):
    """Returns the tensors that a replay writes to, and a way to replay on each of the two."""
    outputs = [torch.zeros_like(each) for each in results()]

    def function(rows=1):
        for out, result in zip(outputs, results(), strict=True):
            out.copy_(result)

    program, instructions = Program(function, draws), record(function, draws)
    program.record(1)
    assert not any(out.any() for out in outputs)  # recording writes nothing
    return outputs, {
        "kernels": lambda: program.run(1),
        "interpreter": lambda: interpret(instructions),
    }


def assert_as_in_pytorch(function, *inputs, tolerance=2e-5):
    """On other values than were recorded, so that none can have been frozen."""
    held = [x.roll(1).clone() for x in inputs]
    results = with_gradients(function, held)
    outputs, ways = recorded(results)
    for place, x in zip(held, inputs, strict=True):
        place.copy_(x)
    for name, replay in ways.items():
        for out in outputs:
            out.zero_()
        replay()
        for found, wanted in zip(outputs, results(), strict=True):
            scale = max(
                wanted[wanted.isfinite()].float().abs().max().item() if wanted.isfinite().any() else 0, 1
            )
            torch.testing.assert_close(
                found,
                wanted,
                rtol=tolerance,
                atol=tolerance * scale,
                equal_nan=True,
                msg=lambda text, name=name: f"{name}: {text}",
            )
