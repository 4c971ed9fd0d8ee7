"""Canvases, and the pixel observations taken from them.

A canvas is a (height, width) array of uint32 colours, 0xRRGGBB: a row then fills at memory speed.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from rlrun.jit import Array, kernel
from rlrun.settings import Int

CLEAR = 0xFF000000  # in a sprite, a pixel that is not drawn


@dataclass(frozen=True)
class Screen:
    """How a screen becomes an observation."""

    grey: bool = True
    size: Annotated[Int, Field(ge=4, le=2048)] | None = None  # the side of the square; None keeps the size

    def shape(self, height: int, width: int) -> tuple[int, ...]:
        sides = (self.size, self.size) if self.size else (height, width)
        return sides if self.grey else (*sides, 3)

    def planes(self, pixels: Array) -> Array:
        """`pixels` with a last axis of channels, even if grey."""
        return pixels.reshape(*pixels.shape, 1) if self.grey else pixels


def pack(picture: Array) -> Array:
    """A canvas from (height, width, 3) bytes, or a sprite from RGBA."""
    channels = np.asarray(picture).astype(np.uint32)
    canvas = channels[..., 0] << 16 | channels[..., 1] << 8 | channels[..., 2]
    if channels.shape[-1] == 4:
        canvas[channels[..., 3] < 128] = CLEAR
    return np.ascontiguousarray(canvas)


def unpack(canvas: Array) -> Array:
    """(height, width, 3) bytes from a canvas."""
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
        row, source = canvas[y], sprite[y - top]
        for x in range(x0, x1):
            colour = source[np.uint64(x - left)]
            if colour != CLEAR:
                row[np.uint64(x)] = colour


@kernel
def _grey(red: float, green: float, blue: float) -> int:
    return np.uint8(np.rint(0.21 * red + 0.72 * green + 0.07 * blue))  # PLE's weights


@kernel
def photograph(canvas: Array, out: Array) -> None:
    """Writes the canvas into `out`, (height, width, 1 or 3) bytes, resizing it to fit."""
    if canvas.shape != out.shape[:2]:
        _resize(canvas, out)
        return
    colours, values = canvas.reshape(-1), out.reshape(-1)
    if out.shape[2] == 1:
        for i in range(len(colours)):
            values[i] = _grey(colours[i] >> 16, colours[i] >> 8 & 255, colours[i] & 255)
    else:
        for i in range(len(colours)):
            values[3 * i], values[3 * i + 1], values[3 * i + 2] = (
                colours[i] >> 16,
                colours[i] >> 8,
                colours[i],
            )


@kernel
def _resize(canvas: Array, out: Array) -> None:
    """Each pixel is the mean of the block that it covers, so that small objects do not flicker away."""
    height, width = canvas.shape
    rows, columns, channels = out.shape
    reds, greens, blues = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, np.uint32)
    edges = np.arange(columns + 1) * width // columns
    for y in range(rows):
        top = y * height // rows
        bottom = max((y + 1) * height // rows, top + 1)
        reds[:], greens[:], blues[:] = 0, 0, 0
        for row in canvas[top:bottom]:
            for x in range(width):
                reds[x] += row[x] >> 16
                greens[x] += row[x] >> 8 & 255
                blues[x] += row[x] & 255
        for x in range(columns):
            left, right = edges[x], max(edges[x + 1], edges[x] + 1)
            red = green = blue = 0
            for source in range(np.uint64(left), np.uint64(right)):
                red, green, blue = red + reds[source], green + greens[source], blue + blues[source]
            share = 1.0 / ((bottom - top) * (right - left))
            if channels == 1:
                out[y, x, 0] = _grey(red * share, green * share, blue * share)
            else:
                out[y, x, 0], out[y, x, 1] = np.rint(red * share), np.rint(green * share)
                out[y, x, 2] = np.rint(blue * share)
