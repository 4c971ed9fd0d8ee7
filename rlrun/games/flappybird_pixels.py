"""Draws FlappyBird directly at the size that an agent sees, with the same pixels as `draw` and resizing.

The backdrop, and a pipe's shaft at each place across it, are shrunk once and kept. A frame is copied together
from those, and only the bird and the pipes' ends are drawn anew.
"""

import functools
from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, Record, general_kernel, lean_kernel
from rlrun.games import flappybird_art
from rlrun.games.flappybird_art import (
    BIRD_HEIGHT,
    BIRD_WIDTH,
    CAP_HEIGHT,
    GROUND_PERIOD,
    PIPE_SPEED,
    PIPE_WIDTH,
)
from rlrun.games.patches import Easel, Patch, make_easel, paint, patch_under, shrink
from rlrun.games.screen import Camera, Screen
from rlrun.games.spans import copy_bytes

SKIES, PIPES, GROUND, BIRDS = 0, 2, 6, 7  # where each kind starts among the easel's images


class Kept(NamedTuple):
    """Shrunk images, each drawn when it is first needed."""

    backdrops: Array  # by sky, and by how far the ground has scrolled
    has_backdrop: Array
    shafts: Array  # by sky, pipe colour and left edge + PIPE_WIDTH: the columns of blocks that it touches
    has_shaft: Array


def camera(width: int, height: int, screen: Screen) -> Camera:
    assert screen.size
    size, channels = screen.size, screen.channels
    skies, pipes, ground, birds = flappybird_art.paint(width, height)
    images = [*skies, *np.concatenate(pipes), ground, *np.concatenate(birds)]
    backdrops, shafts = (len(skies), GROUND_PERIOD), (len(skies), len(pipes), width + PIPE_WIDTH)
    shaft_columns = PIPE_WIDTH // (width // size) + 2
    kept = Kept(
        np.zeros((*backdrops, size, size, channels), np.uint8),
        np.zeros(backdrops, np.bool_),
        np.zeros((*shafts, size, shaft_columns, channels), np.uint8),
        np.zeros(shafts, np.bool_),
    )
    return functools.partial(_draw_all, make_easel(images, width, height, size), kept)


@lean_kernel
def _draw_all(easel: Easel, kept: Kept, states: Array, rules: Array, chosen: Array, out: Array) -> None:
    r = rules[0]
    for i in range(len(states)):
        if chosen[i]:
            s = states[i]
            _copy_backdrop(easel, kept, s, r, out[i])
            for pipe in range(3):
                _draw_pipe(easel, kept, s, r, pipe, out[i])
            _redraw(easel, patch_under(easel, (r.bird_x, int(s.y), BIRD_WIDTH, BIRD_HEIGHT)), s, r, out[i])


@lean_kernel
def _left(s: Record, pipe: int) -> int:
    return int(s.pipe_x[pipe]) - PIPE_WIDTH // 2


@lean_kernel
def _scrolled(s: Record) -> int:
    return s.frames * PIPE_SPEED % GROUND_PERIOD


@lean_kernel
def _redraw(easel: Easel, patch: Patch, s: Record, r: Record, out: Array) -> None:
    """Does the work of `FlappyBird.draw` for one patch."""
    paint(easel, patch, SKIES + s.sky_colour, 0, 0)
    upper = PIPES + 2 * s.pipe_colour
    for pipe in range(3):
        paint(easel, patch, upper, _left(s, pipe), s.gap_top[pipe] - r.height)
        paint(easel, patch, upper + 1, _left(s, pipe), s.gap_top[pipe] + r.gap)
    paint(easel, patch, GROUND, -_scrolled(s), r.ground_y)
    paint(easel, patch, BIRDS + 3 * s.bird_colour + s.frames // 5 % 3, r.bird_x, int(s.y))
    shrink(easel, patch, out, 0)


@lean_kernel
def _copy_backdrop(easel: Easel, kept: Kept, s: Record, r: Record, out: Array) -> None:
    key = s.sky_colour, _scrolled(s)
    if not kept.has_backdrop[key]:
        whole = patch_under(easel, (0, 0, r.width, r.height))
        paint(easel, whole, SKIES + s.sky_colour, 0, 0)
        paint(easel, whole, GROUND, -_scrolled(s), r.ground_y)
        shrink(easel, whole, kept.backdrops[key], 0)
        kept.has_backdrop[key] = True
    copy_bytes(out, 0, kept.backdrops[key], 0, out.size)


@lean_kernel
def _draw_pipe(easel: Easel, kept: Kept, s: Record, r: Record, pipe: int, out: Array) -> None:
    left = _left(s, pipe)
    whole = patch_under(easel, (left, 0, PIPE_WIDTH, r.ground_y))
    if whole[0] == whole[2]:  # it is off the screen
        return
    for other in range(3):
        beside = patch_under(easel, (_left(s, other), 0, PIPE_WIDTH, 1))
        if other != pipe and max(whole[0], beside[0]) < min(whole[2], beside[2]):  # blocks that show both
            _redraw(easel, whole, s, r, out)
            return

    key = s.sky_colour, s.pipe_colour, left + PIPE_WIDTH
    if not kept.has_shaft[key]:
        paint(easel, whole, SKIES + s.sky_colour, 0, 0)
        paint(easel, whole, PIPES + 2 * s.pipe_colour + 1, left, -CAP_HEIGHT)
        shrink(easel, whole, kept.shafts[key], whole[0])
        kept.has_shaft[key] = True
    upper_cap = patch_under(easel, (left, s.gap_top[pipe] - CAP_HEIGHT, PIPE_WIDTH, CAP_HEIGHT))
    lower_cap = patch_under(easel, (left, s.gap_top[pipe] + r.gap, PIPE_WIDTH, CAP_HEIGHT))
    foot = patch_under(easel, (left, r.ground_y, PIPE_WIDTH, 1))
    _copy_shaft(kept.shafts[key], (whole[0], 0, whole[2], upper_cap[1]), out)
    _copy_shaft(kept.shafts[key], (whole[0], lower_cap[3], whole[2], foot[1]), out)
    for end in upper_cap, lower_cap, foot:
        _redraw(easel, end, s, r, out)


@general_kernel
def _copy_shaft(shaft: Array, patch: Patch, out: Array) -> None:
    for row in range(patch[1], patch[3]):
        copy_bytes(out[row], patch[0] * out.shape[2], shaft[row], 0, (patch[2] - patch[0]) * out.shape[2])
