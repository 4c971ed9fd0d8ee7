"""A plain MLP's forward and backward passes, compiled.

All weights lie in one flat array. A layer is a (fan_in + 1, fan_out) block of it, the last row being the
bias. Widths are padded for `matmul`; the padding starts at zero, gets zero gradients and so stays zero.
With layer norm, a (2, fan_out) block of gains and biases follows each hidden layer's.
`d_x` is the loss's gradient with respect to x, and is laid out as x is.
"""

import math
from collections.abc import Callable

import numpy as np

from rlrun.compiled.layer_norm import back_through_norm, normalise
from rlrun.compiled.matmul import LANES, Strided, transpose
from rlrun.compiled.wide import is_wide, multiplier
from rlrun.compiler.jit import Array, aligned_zeros, fast_kernel, inlined, lean_kernel
from rlrun.compiler.structs import Indices, Matrix, Struct, Vector, method
from rlrun.networks.spec import Layers, Shape, first_weights
from rlrun.state import Stateful, require_alike

f32 = np.float32
CHUNK = 256  # rows that `predict` takes at a time


@inlined
def _block(flat: Array, start: int, rows: int, columns: int) -> Array:
    return flat[start : start + rows * columns].reshape(rows, columns)


@lean_kernel
def _copy_columns(source: Array, target: Array, count: int) -> None:
    for j in range(count):  # there are few, so the long loop is the inner one
        for i in range(len(source)):
            target[i, j] = source[i, j]


@lean_kernel
def tanh(x: float) -> float:
    """Within 3e-7 of tanh, in arithmetic that vectorises."""
    # p / q is Lambert's continued fraction for tanh(x / 2); the last line doubles the angle.
    half = (f32(9) if x > 9 else f32(-9) if x < -9 else x) * f32(0.5)
    square = half * half
    p = half * (f32(135135) + square * (f32(17325) + square * (f32(378) + square)))
    q = f32(135135) + square * (f32(62370) + square * (f32(3150) + square * f32(28)))
    return f32(2) * p * q / (p * p + q * q)  # type: ignore[return-value]


@lean_kernel
def apply_tanh(values: Array) -> None:
    for i in range(len(values)):
        values[i] = tanh(values[i])


@lean_kernel
def _back_through_tanh(gradient: Array, values: Array) -> None:
    for i in range(len(gradient)):
        gradient[i] *= f32(1) - values[i] * values[i]


@lean_kernel
def _soft_update(target: Array, online: Array, tau: float) -> None:
    keep, take = f32(1 - tau), f32(tau)
    for i in range(len(target)):
        target[i] = keep * target[i] + take * online[i]


class Bias(Struct, Stateful):
    """Learned numbers that do not depend on the observation."""

    weights: Vector
    gradients: Vector
    stored = {"bias": "weights"}

    def __init__(self, size: int) -> None:
        self.weights, self.gradients = aligned_zeros(size), aligned_zeros(size)


class MLP(Struct):
    """Its kernels take rows: an observation's numbers, and then, for a critic, the action's."""

    multiply: Callable[[Strided, Strided, Strided, Strided, Strided, bool], None]  # as `matmul`
    weights: Vector
    gradients: Vector
    widths: Indices  # of the input, and then of each layer, padded
    units: Indices  # the same, without the padding
    outputs: int
    uses_tanh: bool
    has_norm: bool
    room_for: int  # rows
    values: Vector  # from `forward_rows`: each layer's outputs, one (batch, width) block after another
    spare: Vector  # the same for `predict_rows`, or their gradients
    standard: (
        Vector  # with layer norm, what its backward pass needs: laid out as `values`, and then as `spare`
    )
    scales: Matrix  # and for each row, by layer: those of `values`, and last one for `spare`
    turned: Vector  # one layer's weights, transposed
    zeros: Matrix
    ones: Matrix

    def __init__(self, spec: Layers, shape: Shape, seed: int, threads: int = 1) -> None:
        self.layout, self.outputs, self.uses_tanh = shape.obs, shape.outputs, spec.activation == "tanh"
        self._obs_size, self._divisors = math.prod(self.layout.flat_shape), self.layout.divisors()
        self.sizes = [self._obs_size + shape.action_inputs, *spec.hidden, shape.outputs]
        self.widths = np.array([self.sizes[0], *(-(-size // LANES) * LANES for size in self.sizes[1:])])
        count = int(((self.widths[:-1] + 1) * self.widths[1:]).sum())
        self.units, self.has_norm = np.array(self.sizes), spec.norm == "layer"
        count += 2 * int(self.widths[1:-1].sum()) * self.has_norm
        self.weights, self.gradients = aligned_zeros(count), aligned_zeros(count)
        self.zeros = aligned_zeros((1, self.widths[1:].max()))
        self.turned = aligned_zeros((self.widths[1:-1] * self.widths[2:]).max(initial=1))
        self.multiply = multiplier(is_wide(spec), threads).multiply
        self.make_room(CHUNK)
        rng, named = np.random.default_rng(seed), self.named(self.weights)
        for name in [name for name in named if name.startswith("norm")]:
            named.pop(name)[:] = name.endswith("weight")
        views = list(named.values())
        for weight, bias in zip(views[::2], views[1::2], strict=True):
            weight[:], bias[:] = first_weights(
                spec, rng, len(bias), weight.shape[1], shape, bias is views[-1]
            )

    def make_room(self, rows: int) -> None:
        """For `forward_rows` to take so many."""
        if rows > self.room_for:
            self.room_for, self.ones = rows, np.ones((1, rows), f32)
            self.values, self.spare = (aligned_zeros(rows * self.widths[1:].sum()) for _ in range(2))
            self.standard = aligned_zeros(2 * len(self.values) if self.has_norm else 1)
            self.scales = np.zeros((len(self.widths), rows), f32)

    @method
    def layers(self, x: Matrix, out: Matrix, remember: bool) -> None:
        batch, last, values = len(x), len(self.widths) - 2, self.values if remember else self.spare
        weights_at = values_at = 0
        for layer in range(last + 1):
            fan_in, fan_out = self.widths[layer], self.widths[layer + 1]
            w = _block(self.weights, weights_at, fan_in + 1, fan_out)
            y = _block(values, values_at, batch, fan_out)
            relu, has_norm = layer < last and not self.uses_tanh, layer < last and self.has_norm
            self.multiply(w[fan_in:], x, w[:fan_in], y, y[:0], relu and not has_norm)
            if has_norm:
                affine = _block(self.weights, weights_at + w.size, 2, fan_out)
                standard = _block(self.standard, values_at + (0 if remember else len(values)), batch, fan_out)
                normalise(
                    y, self.units[layer + 1], affine, standard, self.scales[layer if remember else -1], relu
                )
                weights_at += affine.size
            if layer < last and self.uses_tanh:
                apply_tanh(values[values_at : values_at + y.size])
            x, weights_at, values_at = y, weights_at + w.size, values_at + y.size
        _copy_columns(x, out, self.outputs)

    @method
    def predict_rows(self, x: Matrix) -> Matrix:
        """(batch, outputs), for acting and for targets."""
        out = np.empty((len(x), self.outputs), f32)
        for first in range(0, len(x), CHUNK):
            self.layers(x[first : first + CHUNK], out[first : first + CHUNK], False)
        return out

    @method
    def forward_rows(self, x: Matrix) -> Matrix:
        """(batch, outputs), remembering what `backward_rows` needs."""
        if len(x) > self.room_for:
            raise ValueError("This network has no room for so large a batch.")
        out = np.empty((len(x), self.outputs), f32)
        self.layers(x, out, True)
        return out

    @method
    def backward_rows(self, inputs: Matrix, d_out: Matrix, to_weights: bool) -> None:
        """From the gradient at the last `forward_rows`'s outputs, to those at the weights, if wanted.

        The gradient at the first layer's outputs is left at the front of `spare`.
        """
        widths, zeros, no_gate = self.widths, self.zeros, self.zeros[:0]
        batch, weights_at, values_at = len(inputs), len(self.weights), 0
        for layer in range(1, len(widths) - 1):
            values_at += batch * widths[layer]
        d_y, used = _block(self.spare, values_at, batch, widths[-1]), self.outputs  # the rest is padding
        _clear(self.spare[values_at : values_at + d_y.size])
        _copy_columns(d_out, d_y, used)
        for layer in range(len(widths) - 2, -1, -1):
            fan_in, fan_out = widths[layer], widths[layer + 1]
            weights_at, values_at = weights_at - (fan_in + 1) * fan_out, values_at - batch * fan_in
            x = _block(self.values, values_at, batch, fan_in) if layer else inputs
            d_w = _block(self.gradients, weights_at, fan_in + 1, fan_out)
            turned = _block(self.turned, 0, fan_out, fan_in if layer else 0)
            if to_weights:
                if layer and fan_out == LANES:  # few outputs leave lanes idle, unless they are the rows
                    _clear(self.turned[: turned.size])
                    self.multiply(zeros, d_y.T, x, turned[:used], no_gate, False)
                    transpose(turned, d_w[:fan_in])
                else:
                    self.multiply(zeros, x.T, d_y, d_w[:fan_in], no_gate, False)
                self.multiply(zeros, self.ones, d_y, d_w[fan_in:], no_gate, False)
            if layer:
                d_x = _block(self.spare, values_at, batch, fan_in)
                transpose(_block(self.weights, weights_at, fan_in, fan_out), turned)
                self.multiply(zeros, d_y, turned[:used], d_x, no_gate if self.uses_tanh else x, False)
                if self.uses_tanh:
                    end = values_at + x.size
                    _back_through_tanh(self.spare[values_at:end], self.values[values_at:end])
                if self.has_norm:
                    weights_at -= 2 * fan_in
                    affine = _block(self.weights, weights_at, 2, fan_in)
                    standard = _block(self.standard, values_at, batch, fan_in)
                    d_affine = _block(self.gradients, weights_at, 2 * to_weights, fan_in)
                    back_through_norm(
                        d_x, self.units[layer], affine, standard, self.scales[layer - 1], d_affine
                    )
                d_y, used = d_x, fan_in

    @method
    def follow(self, weights: Vector, tau: float) -> None:
        _soft_update(self.weights, weights, tau)

    # For Python. These take observations as the environment lays them out.

    def rows(self, obs: Array) -> Matrix:
        """A batch as kernels take it, with pixels scaled to [0, 1]."""
        flat = self.layout.flat(obs) if self._divisors is None else self.layout.flat(obs) / self._divisors
        # The kernels check no bounds: this reshape is what refuses rows of another length.
        return np.array(flat, f32, order="C").reshape(len(obs), self._obs_size)

    def predict(self, obs: Array) -> Array:
        return self.predict_rows(self.rows(obs))

    def forward(self, obs: Array) -> Array:
        self.make_room(len(obs))
        self._inputs = self.rows(obs)
        return self.forward_rows(self._inputs)

    def backward(self, gradient: Array) -> None:
        if gradient.shape != (len(self._inputs), self.outputs):  # the kernels check no bounds
            raise ValueError(
                f"A gradient of shape {gradient.shape} is not that of the last `forward`'s outputs."
            )
        self.backward_rows(self._inputs, np.ascontiguousarray(gradient, f32), True)

    def soft_update(self, online: "MLP", tau: float) -> None:
        self.follow(online.weights, float(tau))

    def named(self, flat: Array) -> dict[str, Array]:
        """Views of the weights, or of their gradients, with the names and shapes that PyTorch has."""
        views, start = {}, 0
        for layer, (fan_in, fan_out) in enumerate(zip(self.sizes, self.sizes[1:], strict=False)):
            name = f"dense{layer}" if layer < len(self.sizes) - 2 else "out"
            rows, columns = self.widths[layer] + 1, self.widths[layer + 1]
            block = flat[start : start + rows * columns].reshape(rows, columns)
            views[f"{name}.weight"], views[f"{name}.bias"] = block[:fan_in, :fan_out].T, block[-1, :fan_out]
            start += block.size
            for part in ("weight", "bias") if self.has_norm and name != "out" else ():
                views[f"norm{layer}.{part}"], start = flat[start : start + fan_out], start + columns
        return views

    def state_dict(self) -> dict[str, Array]:
        return self.named(self.weights)

    def load_state_dict(self, state: dict[str, Array]) -> None:
        require_alike(self.state_dict(), state)
        for name, view in self.named(self.weights).items():
            view[:] = state[name]


@lean_kernel
def _clear(values: Array) -> None:
    for i in range(len(values)):
        values[i] = 0


@lean_kernel
def _keep_rows(net: MLP, batch: int, rows: Indices) -> None:
    """Leaves `values` as if the last batch had been only these rows."""
    values, source, target = net.values, 0, 0
    for width in net.widths[1:-1]:
        for row in rows:
            old, new = values[source + row * width :], values[target:]
            for j in range(width):
                new[j] = old[j]
            target += width
        source += batch * width


@fast_kernel
def input_gradient(net: MLP, inputs: Matrix, d_out: Matrix, count: int) -> Matrix:
    """After a critic's `forward_rows`: from the gradient at its output to that at its last `count` inputs.

    It uses up that forward pass.
    """
    rows, d_kept, kept = np.empty(len(inputs), np.int64), np.empty(d_out.shape, f32), 0
    for i in range(len(inputs)):  # rows with no gradient, as where a twin is lower, are left out
        rows[kept], d_kept[kept, 0] = i, d_out[i, 0]
        kept += d_out[i, 0] != 0 or net.has_norm
    if kept < len(inputs):
        _keep_rows(net, len(inputs), rows[:kept])
    net.backward_rows(inputs[:kept], d_kept[:kept], False)
    fan_in, fan_out = net.widths[0], net.widths[1]
    d_y = _block(net.spare, 0, kept, fan_out)
    w = _block(net.weights, (fan_in - count) * fan_out, count, fan_out)
    d_inputs = np.zeros((len(inputs), count), f32)
    for i in range(kept):
        for j in range(count):
            total = f32(0)
            for k in range(fan_out):
                total += d_y[i, k] * w[j, k]
            d_inputs[rows[i], j] = total
    return d_inputs
