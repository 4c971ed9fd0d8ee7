"""Draws MonsterKong directly at the size that an agent sees, with the same pixels as `draw` and resizing.

Each game's latest frame is kept, with the board and the sprites that it shows. Only what differs from those
is redrawn, so a frame depends on the state alone, however that came about.
"""

import functools
from typing import NamedTuple

import numpy as np

from rlrun.compiler.jit import Array, Record, general_kernel, lean_kernel
from rlrun.games import monsterkong_art
from rlrun.games.boxes import Box, overlap
from rlrun.games.monsterkong_art import BACKGROUND, LADDER_ART, WALL_ART
from rlrun.games.monsterkong_board import CELL, COLUMNS, LADDER, ROWS, WALL
from rlrun.games.patches import Easel, edges, make_easel, paint, patch_under, shrink
from rlrun.games.screen import Camera, Screen
from rlrun.games.spans import copy_bytes

BACKGROUND_ART = -1  # the easel's last image


class Kept(NamedTuple):
    """Each game's latest frame, and the state that it shows."""

    frames: Array
    states: Array  # a state with no sprites has not been drawn yet


def camera(width: int, height: int, screen: Screen, blank_states: Array) -> Camera:
    assert screen.size
    images = [*monsterkong_art.paint(), np.full((height, width), BACKGROUND, np.uint32)]
    frames = np.zeros((len(blank_states), screen.size, screen.size, screen.channels), np.uint8)
    kept = Kept(frames, blank_states)
    return functools.partial(_draw_all, make_easel(images, width, height, screen.size), kept)


@lean_kernel
def _draw_all(easel: Easel, kept: Kept, states: Array, rules: Array, chosen: Array, out: Array) -> None:
    for i in range(len(states)):
        if chosen[i]:
            s, shown, frame = states[i], kept.states[i], kept.frames[i]
            if shown.sprites == 0:
                _redraw(easel, (0, 0, rules[0].width, rules[0].height), s, frame)
            else:
                _redraw_cells(easel, shown, s, frame)
                _redraw_sprites(easel, shown, s, frame)
            kept.states[i] = s
            copy_bytes(out[i], 0, frame, 0, frame.size)


@lean_kernel
def _redraw_cells(easel: Easel, shown: Record, s: Record, frame: Array) -> None:
    differences = np.uint8(0)
    for row in range(ROWS):  # mostly there are none, which a loop with no `if` finds much sooner
        for column in range(COLUMNS):
            differences |= s.grid[row, column] ^ shown.grid[row, column]
    for row in range(ROWS if differences else 0):
        for column in range(COLUMNS):
            if s.grid[row, column] != shown.grid[row, column]:
                _redraw(easel, (CELL * column, CELL * row, CELL, CELL), s, frame)


@lean_kernel
def _redraw_sprites(easel: Easel, shown: Record, s: Record, frame: Array) -> None:
    for i in range(max(shown.sprites, s.sprites)):
        old, new = _box(easel, shown, i), _box(easel, s, i)
        if old == new and shown.sprite[i, 0] == s.sprite[i, 0]:
            continue
        if overlap(old, new):
            left, right = min(old[0], new[0]), max(old[0] + old[2], new[0] + new[2])
            top, bottom = min(old[1], new[1]), max(old[1] + old[3], new[1] + new[3])
            _redraw(easel, (left, top, right - left, bottom - top), s, frame)
        else:
            _redraw(easel, old, s, frame)
            _redraw(easel, new, s, frame)


@lean_kernel
def _box(easel: Easel, s: Record, i: int) -> Box:
    """The bounding box of sprite `i`. It is empty for an index beyond the last sprite."""
    if i >= s.sprites:
        return 0, 0, 0, 0
    return s.sprite[i, 1], s.sprite[i, 2], easel.places[s.sprite[i, 0], 1], easel.places[s.sprite[i, 0], 2]


@general_kernel
def _redraw(easel: Easel, box: Box, s: Record, frame: Array) -> None:
    """Does the work of `MonsterKong.draw` for the patch under `box`."""
    patch = patch_under(easel, box)
    left, top, right, bottom = edges(easel, patch)
    paint(easel, patch, BACKGROUND_ART, left, top)
    for row in range(top // CELL, min((bottom - 1) // CELL + 1, ROWS)):
        for column in range(left // CELL, min((right - 1) // CELL + 1, COLUMNS)):
            if s.grid[row, column] == WALL:
                paint(easel, patch, WALL_ART, CELL * column, CELL * row)
            elif s.grid[row, column] == LADDER:
                paint(easel, patch, LADDER_ART, CELL * column, CELL * row)
    for i in range(s.sprites):
        if overlap(_box(easel, s, i), (left, top, right - left, bottom - top)):
            paint(easel, patch, s.sprite[i, 0], s.sprite[i, 1], s.sprite[i, 2])
    shrink(easel, patch, frame, 0)
