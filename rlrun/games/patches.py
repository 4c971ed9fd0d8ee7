"""Redraws a patch of a shrunk screen, giving exactly the bytes that `photograph` gives for the whole.

Each pixel of an observation is the mean of a block of the screen. A patch is a rectangle of whole blocks:
a game takes one with `patch_under`, paints all that shows there with `paint`, and then calls `shrink`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, general_kernel, lean_kernel
from rlrun.games.boxes import Box
from rlrun.games.screen import CLEAR, Screen, grey
from rlrun.games.spans import CHANNEL_BITS, MOST_ROWS, SPAN, overlay, sum_down

Patch = tuple[int, int, int, int]  # in blocks: the first column and row, and those after the last

LARGEST_SIZE = 128  # games keep many shrunk images, which beyond this would take too much memory
CHANNEL_MASK = 2**CHANNEL_BITS - 1


class Easel(NamedTuple):
    """The canvas, the images and the tables of blocks that patches are painted with."""

    canvas: Array  # the screen, and SPAN more columns: painting overshoots a patch's right edge
    images: Array  # one after another and flat, with SPAN clear pixels after each row
    places: Array  # for each image: where it starts, its width and its height
    lefts: Array  # where each column of blocks starts, and then the screen's width
    tops: Array
    column_at: Array  # the column of blocks that each x is in
    row_at: Array
    shares: Array  # (rows, columns): 1 / the pixels in a block
    sums: Array  # room for a sum of colours at each x


def suits(screen: Screen, width: int, height: int) -> bool:
    """Whether the screen is shrunk, by blocks that are small enough to be summed here."""
    size = screen.size
    if size is None or size > min(width, height, LARGEST_SIZE):
        return False
    across, down = width // size + 1, height // size + 1
    return down <= MOST_ROWS and 255 * across * down <= CHANNEL_MASK


def make_easel(images: Sequence[Array], width: int, height: int, size: int) -> Easel:
    padded = [np.pad(image, ((0, 0), (0, SPAN)), constant_values=CLEAR).ravel() for image in images]
    starts = np.cumsum([0, *map(len, padded[:-1])])
    lefts, tops = (np.arange(size + 1) * side // size for side in (width, height))
    return Easel(
        canvas=np.zeros((height, width + SPAN), np.uint32),
        images=np.concatenate(padded),
        places=np.array([(start, *image.shape[::-1]) for start, image in zip(starts, images, strict=True)]),
        lefts=lefts,
        tops=tops,
        column_at=np.arange(size).repeat(np.diff(lefts)),
        row_at=np.arange(size).repeat(np.diff(tops)),
        shares=1.0 / np.outer(np.diff(tops), np.diff(lefts)),
        sums=np.zeros(1 + width + SPAN, np.int64),
    )


@general_kernel
def patch_under(easel: Easel, box: Box) -> Patch:
    """The blocks that `box` touches. Off the screen there are none."""
    left, right = max(box[0], 0), min(box[0] + box[2], len(easel.column_at))
    top, bottom = max(box[1], 0), min(box[1] + box[3], len(easel.row_at))
    if left >= right or top >= bottom:
        return 0, 0, 0, 0
    columns, rows = easel.column_at, easel.row_at
    return columns[left], rows[top], columns[right - 1] + 1, rows[bottom - 1] + 1


@lean_kernel
def edges(easel: Easel, patch: Patch) -> tuple[int, int, int, int]:
    """A patch's left, top, right and bottom edges, in the screen's pixels."""
    return easel.lefts[patch[0]], easel.tops[patch[1]], easel.lefts[patch[2]], easel.tops[patch[3]]


@general_kernel
def paint(easel: Easel, patch: Patch, image: int, left: int, top: int) -> None:
    """Paints the part of an image that lies in the patch, as `blit` would."""
    start, width, height = easel.places[image, 0], easel.places[image, 1], easel.places[image, 2]
    x0, y0, x1, y1 = edges(easel, patch)
    x0, y0, x1, y1 = max(x0, left), max(y0, top), min(x1, left + width), min(y1, top + height)
    for x in range(x0, x1, SPAN):
        for y in range(y0, y1):
            source = start + (y - top) * (width + SPAN) + x - left
            overlay(easel.canvas, y * easel.canvas.shape[1] + x, easel.images, source)


@general_kernel
def shrink(easel: Easel, patch: Patch, out: Array, first_column: int) -> None:
    """Writes the patch's pixels into `out`, which is (rows, columns from `first_column` on, 1 or 3)."""
    left, _, right, _ = edges(easel, patch)
    lefts, sums, stride = easel.lefts, easel.sums, easel.canvas.shape[1]
    for row in range(patch[1], patch[3]):
        top, bottom = easel.tops[row], easel.tops[row + 1]
        for x in range(left, right, SPAN):
            sum_down(sums, 1 + x - left, easel.canvas, top * stride + x, bottom - top)
        # After this a block's sum is a difference, in which any carries between the channels cancel.
        running = 0
        for x in range(1, 1 + right - left):
            sums[x] = running = running + sums[x]
        before = 0
        for column in range(patch[0], patch[2]):
            after = sums[lefts[column + 1] - left]
            _put(after - before, easel.shares[row, column], out, row, column - first_column)
            before = after


@lean_kernel
def _put(total: int, share: float, out: Array, row: int, column: int) -> None:
    red, green = (total >> 2 * CHANNEL_BITS) * share, (total >> CHANNEL_BITS & CHANNEL_MASK) * share
    blue = (total & CHANNEL_MASK) * share
    if out.shape[2] == 1:
        out[row, column, 0] = grey(red, green, blue)
    else:
        for channel, mean in enumerate((red, green, blue)):
            out[row, column, channel] = np.int32(np.rint(mean))
