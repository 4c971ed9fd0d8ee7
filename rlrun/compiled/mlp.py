"""A plain MLP's forward and backward passes, compiled.

All weights lie in one flat array. A layer is a (fan_in + 1, fan_out) block of it, the last row being the
bias. Widths are padded for `matmul`; the padding starts at zero, gets zero gradients and so stays zero.
"""

import math

import numpy as np

from rlrun.compiled.matmul import LANES, matmul
from rlrun.jit import Array, aligned_zeros, inlined, lean_kernel
from rlrun.networks.spec import Layers, Shape, first_weights
from rlrun.state import Stateful, require_alike

f32, FLOAT = np.float32, np.dtype(np.float32)


@inlined
def _block(flat: Array, start: int, rows: int, columns: int) -> Array:
    return flat[start : start + rows * columns].reshape(rows, columns)


@inlined
def _copy_columns(source: Array, target: Array, count: int) -> None:
    for j in range(count):  # there are few, so the long loop is the inner one
        for i in range(len(source)):
            target[i, j] = source[i, j]


@lean_kernel
def _tanh(x: float) -> float:
    """Within 3e-7 of tanh, in arithmetic that vectorises."""
    # p / q is Lambert's continued fraction for tanh(x / 2); the last line doubles the angle.
    half = (f32(9) if x > 9 else f32(-9) if x < -9 else x) * f32(0.5)
    square = half * half
    p = half * (f32(135135) + square * (f32(17325) + square * (f32(378) + square)))
    q = f32(135135) + square * (f32(62370) + square * (f32(3150) + square * f32(28)))
    return f32(2) * p * q / (p * p + q * q)  # type: ignore[return-value]


@lean_kernel
def _apply_tanh(values: Array) -> None:
    for i in range(len(values)):
        values[i] = _tanh(values[i])


@lean_kernel
def _back_through_tanh(gradient: Array, values: Array) -> None:
    for i in range(len(gradient)):
        gradient[i] *= f32(1) - values[i] * values[i]


@lean_kernel
def _forward(weights: Array, widths: Array, tanh: bool, x: Array, values: Array, out: Array) -> None:
    """Leaves each layer's outputs in `values`, one (batch, width) block after another."""
    batch, layers = len(x), len(widths) - 1
    weights_at = values_at = 0
    for layer in range(layers):
        fan_in, fan_out = widths[layer], widths[layer + 1]
        w, y = _block(weights, weights_at, fan_in + 1, fan_out), _block(values, values_at, batch, fan_out)
        hidden = layer < layers - 1
        matmul(w[fan_in], x, w[:fan_in], y, hidden and not tanh)
        if hidden and tanh:
            _apply_tanh(y.reshape(-1))
        x, weights_at, values_at = y, weights_at + w.size, values_at + y.size
    _copy_columns(x, out, out.shape[1])


@lean_kernel
def _backward(
    weights: Array,
    widths: Array,
    tanh: bool,
    obs: Array,
    values: Array,
    d_out: Array,
    d_values: Array,
    d_weights: Array,
    room: Array,
    zeros: Array,
) -> None:
    """`d_x` is the loss's gradient with respect to x, and is laid out as x is."""
    batch, weights_at, values_at = len(obs), len(weights), 0
    for layer in range(1, len(widths) - 1):
        values_at += batch * widths[layer]
    d_y = _block(d_values, values_at, batch, widths[-1])
    d_values[values_at : values_at + d_y.size] = 0
    used = d_out.shape[1]  # the columns of d_y that are not padding
    _copy_columns(d_out, d_y, used)
    for layer in range(len(widths) - 2, -1, -1):
        fan_in, fan_out = widths[layer], widths[layer + 1]
        weights_at, values_at = weights_at - (fan_in + 1) * fan_out, values_at - batch * fan_in
        x = _block(values, values_at, batch, fan_in) if layer else obs
        d_x = _block(d_values, values_at, batch, fan_in) if layer else d_y
        d_w = _block(d_weights, weights_at, fan_in + 1, fan_out)
        turned = _block(room, 0, used, fan_in)
        if layer and used < LANES:  # a few outputs would leave most lanes idle, unless they are the rows
            matmul(zeros, d_y.T, x, turned, False)
            _copy_columns(turned.T, d_w[:fan_in], used)
        else:
            matmul(zeros, x.T, d_y, d_w[:fan_in], False)
        _sum_rows(d_y, d_w[fan_in])
        if layer:
            _copy_columns(_block(weights, weights_at, fan_in, fan_out), turned.T, used)
            if tanh:
                matmul(zeros, d_y, turned, d_x, False)
                _back_through_tanh(d_x.reshape(-1), x.reshape(-1))
            else:
                matmul(zeros, d_y, turned, d_x, x)
        d_y, used = d_x, fan_in


@lean_kernel
def _sum_rows(matrix: Array, result: Array) -> None:
    result[:] = 0
    for i in range(len(matrix)):
        for j in range(len(result)):
            result[j] += matrix[i, j]


@lean_kernel
def _soft_update(target: Array, online: Array, tau: float) -> None:
    keep, take = f32(1 - tau), f32(tau)
    for i in range(len(target)):
        target[i] = keep * target[i] + take * online[i]


class Bias(Stateful):
    """Learned numbers that do not depend on the observation."""

    stored = {"bias": "weights"}

    def __init__(self, size: int) -> None:
        self.weights, self.gradients = aligned_zeros(size), aligned_zeros(size)


class MLP:
    def __init__(self, spec: Layers, shape: Shape, seed: int) -> None:
        self.layout = shape.obs
        self.sizes = [math.prod(self.layout.flat_shape), *spec.hidden, shape.outputs]
        self.widths = np.array([self.sizes[0], *(-(-size // LANES) * LANES for size in self.sizes[1:])])
        self._row_strides = (self.sizes[0] * FLOAT.itemsize, FLOAT.itemsize)
        self._divisors = self.layout.divisors()
        self.tanh = spec.activation == "tanh"
        count = int(((self.widths[:-1] + 1) * self.widths[1:]).sum())
        self.weights, self.gradients = aligned_zeros(count), aligned_zeros(count)
        self._zeros, self._room_for = aligned_zeros(self.widths[1:].max()), 0
        self._turned = aligned_zeros((self.widths[:-1] * self.widths[1:]).max())  # one layer, transposed
        rng, views = np.random.default_rng(seed), list(self.named(self.weights).values())
        for weight, bias in zip(views[::2], views[1::2], strict=True):
            weight[:], bias[:] = first_weights(
                spec, rng, len(bias), weight.shape[1], shape, bias is views[-1]
            )

    def predict(self, obs: Array) -> Array:
        """(batch, outputs), for acting and for targets."""
        obs = self._prepare(obs)
        out = np.empty((len(obs), self.sizes[-1]), FLOAT)
        _forward(self.weights, self.widths, self.tanh, obs, self._spare, out)
        return out

    def forward(self, obs: Array) -> Array:
        """(batch, outputs), remembering what `backward` needs."""
        self._obs = obs = self._prepare(obs)
        self._remembered = self._values
        out = np.empty((len(obs), self.sizes[-1]), FLOAT)
        _forward(self.weights, self.widths, self.tanh, obs, self._remembered, out)
        return out

    def backward(self, gradient: Array) -> None:
        """Sets the weights' gradients from the loss's gradient at the last `forward`'s outputs."""
        if gradient.shape != (len(self._obs), self.sizes[-1]):  # the kernels check no bounds
            raise ValueError(
                f"A gradient of shape {gradient.shape} is not that of the last `forward`'s outputs."
            )
        _backward(
            self.weights,
            self.widths,
            self.tanh,
            self._obs,
            self._remembered,
            gradient,
            self._spare,
            self.gradients,
            self._turned,
            self._zeros,
        )

    def input_gradient(self, inputs: Array) -> Array:
        """(batch, inputs): the gradient of the outputs' sum. It spoils a `forward` under way."""
        self.backward(np.ones_like(self.forward(inputs)))
        fan_in, fan_out = self.widths[:2]
        # `backward` has left the gradient at the first layer's outputs at the front of the spare room.
        return _block(self._spare, 0, len(inputs), fan_out) @ _block(self.weights, 0, fan_in, fan_out).T

    def soft_update(self, online: "MLP", tau: float) -> None:
        _soft_update(self.weights, online.weights, tau)

    def named(self, flat: Array) -> dict[str, Array]:
        """Views of the weights, or of their gradients, with the names and shapes that PyTorch has."""
        views, start = {}, 0
        for layer, (fan_in, fan_out) in enumerate(zip(self.sizes, self.sizes[1:], strict=False)):
            name = f"dense{layer}" if layer < len(self.sizes) - 2 else "out"
            rows, columns = self.widths[layer] + 1, self.widths[layer + 1]
            block = flat[start : start + rows * columns].reshape(rows, columns)
            views[f"{name}.weight"], views[f"{name}.bias"] = block[:fan_in, :fan_out].T, block[-1, :fan_out]
            start += block.size
        return views

    def state_dict(self) -> dict[str, Array]:
        return self.named(self.weights)

    def load_state_dict(self, state: dict[str, Array]) -> None:
        require_alike(self.state_dict(), state)
        for name, view in self.named(self.weights).items():
            view[:] = state[name]

    def _prepare(self, obs: Array) -> Array:
        """Makes room for this batch, and returns it as float32 rows."""
        if len(obs) > self._room_for:
            self._room_for = len(obs)
            self._values, self._spare = (aligned_zeros(len(obs) * self.widths[1:].sum()) for _ in range(2))
        if (
            self._divisors is None
            and obs.dtype is FLOAT
            and obs.strides == self._row_strides
            and obs.shape[1] == self.sizes[0]
        ):
            return obs
        obs = self.layout.flat(obs)
        if self._divisors is not None:
            obs = obs / self._divisors
        # The kernels check no bounds: this reshape is what refuses rows of another length.
        return np.ascontiguousarray(obs, f32).reshape(len(obs), self.sizes[0])
