"""Canvases, and the pixel observations taken from them.

A canvas is a (height, width) array of uint32 colours, 0xRRGGBB: a row then fills at memory speed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, kernel
from rlrun.config.types import Int

CLEAR = 0xFF000000  # in a sprite, a pixel that is not drawn

# (states, rules, chosen, out): writes the chosen games' pixels, each as (rows, columns, channels) bytes
Camera = Callable[[Array, Array, Array, Array], None]


@dataclass(frozen=True)
class Screen:
    """The settings that turn a game's screen into an observation."""

    grey: bool = True
    size: Annotated[Int, Field(ge=4, le=2048)] | None = None  # the side of the square; None keeps the size

    def shape(self, height: int, width: int) -> tuple[int, ...]:
        sides = (self.size, self.size) if self.size else (height, width)
        return sides if self.grey else (*sides, 3)

    @property
    def channels(self) -> int:
        return 1 if self.grey else 3

    def planes(self, pixels: Array) -> Array:
        """Returns `pixels` with a last axis of channels, even if they are grey."""
        return pixels.reshape(*pixels.shape, 1) if self.grey else pixels


def pack(image: Array) -> Array:
    """Packs (height, width, 3) bytes into a canvas, or RGBA bytes into a sprite."""
    channels = np.asarray(image).astype(np.uint32)
    canvas = channels[..., 0] << 16 | channels[..., 1] << 8 | channels[..., 2]
    if channels.shape[-1] == 4:
        canvas[channels[..., 3] < 128] = CLEAR
    return np.ascontiguousarray(canvas)


def unpack(canvas: Array) -> Array:
    """Unpacks a canvas into (height, width, 3) bytes."""
    return np.stack([(canvas >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)


@kernel
def fill_rect(canvas: Array, left: int, top: int, width: int, height: int, colour: int) -> None:
    x0, x1 = max(left, 0), min(left + width, canvas.shape[1])
    for y in range(max(top, 0), min(top + height, canvas.shape[0])):
        row = canvas[y]
        for x in range(x0, x1):
            row[np.uint64(x)] = colour  # an unsigned index cannot wrap around, which lets the loop vectorise


@kernel
def disc_half_width(radius: int, row: int) -> int:
    """Half the width of a row of the disc that pygame draws in a square of side 2 x radius."""
    if radius == 1:
        return 1
    down = radius - row if row < radius else row - radius + 1  # counted from 1, outward from the middle
    across = radius
    while across > 0 and max(across, down) * (max(across, down) - 1) + min(across, down) ** 2 >= radius**2:
        across -= 1
    return across


@kernel
def fill_disc(canvas: Array, left: int, top: int, radius: int, colour: int) -> None:
    for row in range(2 * radius):
        half = disc_half_width(radius, row)
        fill_rect(canvas, left + radius - half, top + row, 2 * half, 1, colour)


@kernel
def blit(canvas: Array, sprite: Array, left: int, top: int) -> None:
    x0, x1 = max(left, 0), min(left + sprite.shape[1], canvas.shape[1])
    for y in range(max(top, 0), min(top + sprite.shape[0], canvas.shape[0])):
        for x in range(x0, x1):
            colour, under = sprite[y - top, np.uint64(x - left)], canvas[y, np.uint64(x)]
            clear = np.int32(colour) >> 24  # all ones for CLEAR, else zero; an `if` is four times slower
            canvas[y, np.uint64(x)] = under & clear | colour & ~clear


@kernel
def photograph(canvas: Array, out: Array) -> None:
    """Writes the canvas into `out`, (height, width, 1 or 3) bytes, resizing it to fit."""
    if canvas.shape != out.shape[:2]:
        _resize(canvas, out)
    elif out.shape[2] == 1:
        _to_grey(canvas, out.reshape(canvas.shape))
    else:
        colours, values = canvas.reshape(-1), out.reshape(-1)
        for i in range(len(colours)):
            values[3 * i], values[3 * i + 1], values[3 * i + 2] = _channels(colours[i])


@kernel
def _channels(colour: int) -> tuple[int, int, int]:
    return colour >> 16 & 255, colour >> 8 & 255, colour & 255


@kernel
def grey(red: float, green: float, blue: float) -> np.int32:
    return np.int32(np.rint(0.21 * red + 0.72 * green + 0.07 * blue))  # PLE's weights


@kernel
def _rows_alike(canvas: Array, top: int, bottom: int) -> bool:
    """Whether these rows are all the same. Neighbours mostly are, and comparing beats converting again."""
    for y in range(top + 1, bottom):
        differences = np.uint32(0)
        for x in range(canvas.shape[1]):
            differences = np.uint32(differences | canvas[y, x] ^ canvas[y - 1, x])
        if differences:
            return False
    return True


@kernel
def _repeat_row(values: Array, y: int) -> None:
    for x in range(values.shape[1]):  # Numba's own slice assignment is far slower
        values[y, x] = values[y - 1, x]


@kernel
def _to_grey(canvas: Array, values: Array) -> None:
    for y in range(len(canvas)):
        if y > 0 and _rows_alike(canvas, y - 1, y + 1):
            _repeat_row(values, y)
        else:
            for x in range(canvas.shape[1]):
                values[y, x] = grey(*_channels(canvas[y, x]))


@kernel
def _blocks(length: int, count: int) -> tuple[Array, Array]:
    """The starts and sizes of `count` blocks along a side. None is empty, so they repeat when enlarging."""
    starts, sizes = np.empty(count, np.int32), np.empty(count, np.int32)
    for i in range(count):
        starts[i] = i * length // count
        sizes[i] = max((i + 1) * length // count - starts[i], 1)
    return starts, sizes


@kernel
def _sum_down(canvas: Array, top: int, bottom: int, strip: Array) -> None:
    """Sums these rows into `strip`, (3, width)."""
    strip.fill(0)
    for y in range(top, bottom):
        for x in range(canvas.shape[1]):
            red, green, blue = _channels(canvas[y, x])
            strip[0, x] += red
            strip[1, x] += green
            strip[2, x] += blue


@kernel
def _sum_across(strip: Array, lefts: Array, widths: Array, sums: Array) -> None:
    """Sums each block of `strip` into `sums`, (3, blocks)."""
    for block in range(len(lefts)):
        red = green = blue = 0
        for x in range(np.uint64(lefts[block]), np.uint64(lefts[block] + widths[block])):
            red, green, blue = red + strip[0, x], green + strip[1, x], blue + strip[2, x]
        sums[0, block], sums[1, block], sums[2, block] = red, green, blue


@kernel
def _resize(canvas: Array, out: Array) -> None:
    """Resizes a canvas by averaging the block under each pixel, so that small objects do not flicker away."""
    rows, columns, channels = out.shape
    tops, heights = _blocks(canvas.shape[0], rows)
    lefts, widths = _blocks(canvas.shape[1], columns)
    strip, sums = np.empty((3, canvas.shape[1]), np.int32), np.empty((3, columns), np.int32)
    values = out.reshape(rows, -1)
    for y in range(rows):
        bottom, height = tops[y] + heights[y], np.float64(heights[y])
        # A block of another height could round a half the other way.
        if y > 0 and heights[y] == heights[y - 1] and _rows_alike(canvas, tops[y - 1], bottom):
            _repeat_row(values, y)
            continue
        _sum_down(canvas, tops[y], bottom, strip)
        _sum_across(strip, lefts, widths, sums)
        if channels == 1:
            for x in range(columns):
                share = 1.0 / (height * widths[x])
                values[y, x] = grey(sums[0, x] * share, sums[1, x] * share, sums[2, x] * share)
        else:
            for x in range(columns):
                share = 1.0 / (height * widths[x])
                for channel in range(3):
                    values[y, 3 * x + channel] = np.int32(np.rint(sums[channel, x] * share))
