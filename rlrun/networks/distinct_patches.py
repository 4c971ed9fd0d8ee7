"""Convolutions that compute each distinct patch of a batch only once.

Most of a game's screen looks the same from place to place and from frame to frame. So a layer's input is held
as a table of distinct pixels and a grid of indices into it. Two patches are then equal if their indices are,
and the layer is a product of its weights with the distinct ones. The sums are a plain convolution's, in
another order, and autograd works out the gradients.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from rlrun.compiler.jit import Array, kernel

WORD = 8  # bytes; a row of a first layer's patch is compared as one word, so its kernel must be this wide
# The largest share of distinct patches that pays; above it a plain convolution is quicker.
MOST_DISTINCT = 0.6
FEWEST_PATCHES = 2000  # with fewer patches, the search costs more than it saves


def suits(layers: Sequence[nn.Module]) -> bool:
    """Whether the layers alternate between convolutions and activations, with a first kernel WORD wide."""
    alternate = all(isinstance(layer, nn.Conv2d) == (i % 2 == 0) for i, layer in enumerate(layers))
    return alternate and len(layers) % 2 == 0 and layers[0].kernel_size == (WORD, WORD)


@torch.autocast("cpu", enabled=False)  # a row's gradient is a sum of thousands, too many for bfloat16
def convolve(layers: Sequence[nn.Module], images: Tensor) -> tuple[Tensor, int] | None:
    """Runs (batch, channels, height, width) bytes through the first layers, while reusing patches saves time.

    Returns the output and the number of layers that were run, or None if even the first would gain nothing.
    """
    # A trace would freeze one batch's indices into the graph.
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or not images.is_cpu:
        return None
    first = layers[0]
    assert isinstance(first, nn.Conv2d)
    if images[:, 0].numel() < FEWEST_PATCHES * math.prod(first.stride):
        return None
    if (found := _distinct(_windows_of_bytes(images.numpy(), first))) is None:
        return None
    grid, patches = found
    pixels = torch.from_numpy(patches.view(np.uint8)).float().div_(255)
    table, done = layers[1](nn.functional.linear(pixels, first.weight.flatten(1), first.bias)), 2
    for conv, activation in zip(layers[2::2], layers[3::2], strict=True):
        assert isinstance(conv, nn.Conv2d)
        if (found := _distinct(_windows_of_indices(grid, conv, len(table)))) is None:
            break
        grid, patches = found
        inputs = _look_up(nn.functional.pad(table, (0, 0, 0, 1)), patches).flatten(1)  # padding's row is last
        weight = conv.weight.permute(0, 2, 3, 1).flatten(1)
        table, done = activation(nn.functional.linear(inputs, weight, conv.bias)), done + 2
    return _look_up(table, grid).permute(0, 3, 1, 2), done


def _look_up(table: Tensor, indices: Array) -> Tensor:
    return table.index_select(0, torch.from_numpy(indices.ravel())).unflatten(0, indices.shape)


def _padded(values: Array, conv: nn.Conv2d, filler: int) -> Array:
    if not (margin := int(conv.padding[0])):
        return np.ascontiguousarray(values)
    *leading, height, width = values.shape
    padded = np.full((*leading, height + 2 * margin, width + 2 * margin), filler, values.dtype)
    padded[..., margin:-margin, margin:-margin] = values
    return padded


def _windows_of_bytes(images: Array, conv: nn.Conv2d) -> Array:
    """Every patch, as a view: (batch, down, across, channels, rows) words."""
    stride = conv.stride[0]
    windows = sliding_window_view(_padded(images, conv, 0), (WORD, WORD), (2, 3))[:, :, ::stride, ::stride]
    return windows.view(np.int64)[..., 0].transpose(0, 2, 3, 1, 4)


def _windows_of_indices(grid: Array, conv: nn.Conv2d, filler: int) -> Array:
    """Every patch, as a view: (batch, down, across, rows, columns) indices."""
    stride = conv.stride[0]
    return sliding_window_view(_padded(grid, conv, filler), conv.kernel_size, (1, 2))[:, ::stride, ::stride]


def _distinct(windows: Array) -> tuple[Array, Array] | None:
    """Finds the distinct windows. Returns each window's index among them, and the distinct ones as rows.

    Returns None if too many are distinct.
    """
    grid = np.empty(windows.shape[:3], np.int64)
    patches = np.empty((int(MOST_DISTINCT * grid.size) + 1, windows.shape[3] * windows.shape[4]), np.int64)
    count = _number(windows, grid, patches)
    return (grid, patches[:count]) if count < len(patches) else None


@kernel
def _number(windows: Array, grid: Array, patches: Array) -> int:
    """Fills `grid` and `patches` through a hash table, until `patches` is full. Returns its used rows."""
    bits = int(np.log2(len(patches))) + 2
    slots, count = np.full(1 << bits, -1, np.int32), 0
    for place in np.ndindex(grid.shape):
        patch, digest, at = patches[count], np.uint64(0), np.uint64(0)
        for i in range(windows.shape[3]):
            for j in range(windows.shape[4]):
                patch[at] = word = windows[place[0], place[1], place[2], i, j]
                digest = (digest << np.uint64(7) | digest >> np.uint64(57)) + np.uint64(word)
                at += np.uint64(1)
        slot = np.int64(digest * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits))
        while slots[slot] >= 0 and _differ(patches, slots[slot], count):
            slot = (slot + 1) % len(slots)
        if slots[slot] < 0:
            slots[slot], count = count, count + 1
            if count == len(patches):
                break
        grid[place] = slots[slot]
    return count


@kernel
def _differ(patches: Array, one: int, other: int) -> bool:
    differences = 0
    for i in range(patches.shape[1]):
        differences |= patches[one, i] ^ patches[other, i]
    return differences != 0
