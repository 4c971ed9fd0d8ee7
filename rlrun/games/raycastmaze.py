"""RaycastMaze: a first-person walk through a random maze to a red wall block.

A point (a, b) lies in cell [int(a), int(b)]. The player's vectors are 32-bit floats, as in the original:
rounding decides which cell a step ends in, so each `float32` below is part of the rules.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer
from rlrun.config.types import Int, PositiveCount, Real
from rlrun.games.game import Game, Runner, Side, state_type
from rlrun.games.screen import fill_rect

FORWARD, LEFT, RIGHT, BACKWARD = range(4)
OPEN, WALL, TARGET = range(3)
LARGEST_MAP = 64
NEIGHBOURS = ((0, -1), (0, 1), (-1, 0), (1, 0))  # in the order that a walk picks from
SKY, FLOOR = 0x000000, 0x5C5C5C
EPSILON = 1e-7

Coordinate = Annotated[Real, Field(ge=1, lt=LARGEST_MAP)]
Speed = Annotated[Real, Field(ge=0, le=1000)]


@kernel
def _lay_walls(grid: Array, rng: Record) -> None:
    """Grows walls by random walks over the posts, the cells with two even indices."""
    side = len(grid)
    grid[:] = WALL
    grid[1:-1, 1:-1] = OPEN
    ways = np.empty((4, 2), np.int64)
    for _ in range(int(0.75 * (side // 2 * side // 2))):
        j = 2 * integer(rng, 0, side // 2)
        i = 2 * integer(rng, 0, side // 2)
        grid[i, j] = WALL
        for _ in range(int(7.5 * side)):
            count = 0
            for di, dj in NEIGHBOURS:
                if 0 <= i + 2 * di < side and 0 <= j + 2 * dj < side:
                    ways[count, 0], ways[count, 1] = di, dj
                    count += 1
            way = integer(rng, 0, count - 1)
            di, dj = ways[way, 0], ways[way, 1]
            if grid[i + 2 * di, j + 2 * dj] == OPEN:
                grid[i + di, j + dj] = grid[i + 2 * di, j + 2 * dj] = WALL
                i, j = i + 2 * di, j + 2 * dj


@kernel
def _depths(grid: Array, start_i: int, start_j: int) -> Array:
    """The wave in which a search from the start reaches each cell, or -1."""
    depths = np.full(grid.shape, -1)
    arrivals = np.zeros(grid.shape, np.int64)
    depths[start_i, start_j] = 0
    queue = [(start_i, start_j)]
    for i, j in queue:
        if grid[i, j] != OPEN or arrivals[i, j] > 1:  # in the original, a cell reached two ways is a dead end
            continue
        for di, dj in NEIGHBOURS:
            beside = i + di, j + dj
            if depths[beside] < 0:
                depths[beside] = depths[i, j] + 1
                queue.append(beside)
            if depths[beside] == depths[i, j] + 1:
                arrivals[beside] += 1
    return depths


@kernel
def _pick_target(grid: Array, start_i: int, start_j: int, limit: int, rng: Record) -> tuple[int, int]:
    depths = _depths(grid, start_i, start_j).ravel()
    walls = np.flatnonzero((grid.ravel() == WALL) & (depths > 0))
    limit = max(limit, depths[walls].min())  # a start in the open can have no wall within the limit
    near = walls[depths[walls] <= limit]
    return divmod(near[integer(rng, 0, len(near) - 1)], len(grid))


@kernel
def _sight_target(s: Record) -> tuple[float, float]:
    """The distance to the target's centre, and the angle by which the player looks past it."""
    a, b = s.target[0] + 0.5 - s.pos[0], s.target[1] + 0.5 - s.pos[1]
    distance = math.sqrt(a * a + b * b)
    length = np.sqrt(s.dir[0] * s.dir[0] + s.dir[1] * s.dir[1])
    return distance, np.arccos((a * s.dir[0] + b * s.dir[1]) / (distance * length))


@kernel
def _walk(s: Record, r: Record, speed: np.float32) -> None:
    """Moves the player one step. Only the end of a step is tested for walls, so corners can be cut."""
    a, b = s.pos[0] + s.dir[0] * speed * r.dt, s.pos[1] + s.dir[1] * speed * r.dt
    if 0 <= a < r.side and 0 <= b < r.side and s.grid[int(a), int(b)] == OPEN:
        s.pos[0], s.pos[1] = a, b


@kernel
def _rotate(vector: Array, cos: float, sin: float) -> None:
    vector[0], vector[1] = vector[0] * cos - vector[1] * sin, vector[0] * sin + vector[1] * cos


@kernel
def _cast(s: Record, ray_a: np.float32, ray_b: np.float32) -> tuple[int, int, float]:
    """Follows a ray to the first solid cell. Returns its kind, the axis crossed and the depth."""
    one, tiny = np.float32(1), np.float32(EPSILON)
    ratio = (ray_a * ray_a + tiny) / (ray_b * ray_b + tiny)
    length_a, length_b = np.sqrt(one + one / ratio), np.sqrt(one + ratio)  # of the ray, per cell crossed
    a, b = np.float64(s.pos[0]), np.float64(s.pos[1])
    i, j = int(a), int(b)
    di, dj = (-1 if ray_a < 0 else 1), (-1 if ray_b < 0 else 1)
    next_a = (a - i if di < 0 else i + 1 - a) * length_a
    next_b = (b - j if dj < 0 else j + 1 - b) * length_b
    axis = 0
    while s.grid[i, j] == OPEN:  # the border stops every ray
        if next_a < next_b:
            axis, i, next_a = 0, i + di, next_a + length_a
        else:
            axis, j, next_b = 1, j + dj, next_b + length_b
    gap, pace = (i + (di < 0) - a, ray_a + tiny) if axis == 0 else (j + (dj < 0) - b, ray_b + tiny)
    return s.grid[i, j], axis, (gap / pace if pace != 0 else 0.0)


@kernel
def _shade(channel: int, axis: int, depth: float) -> int:
    return int(max(channel - abs(depth) * 22.5, 0.0) * (0.65 if axis == 1 else 1.0))


@dataclass(frozen=True)
class RaycastMaze(Game):
    width: Side = 48
    height: Side = 48
    init_pos: tuple[Coordinate, Coordinate] = (1.0, 1.0)
    resolution: Annotated[Int, Field(ge=1, le=2048)] = 1
    move_speed: Speed = 20.0
    turn_speed: Speed = 13.0
    map_size: Annotated[Int, Field(ge=6, le=LARGEST_MAP)] = 10
    init_pos_distance_to_target: PositiveCount | None = None

    actions = ("forward", "left", "right", "backward", "noop")
    rewards: ClassVar = {"win": 5.0, "tick": 0.0}
    max_frames = 1000
    figures: ClassVar = {"score": "won"}
    state = state_type(
        ("grid", np.uint8, (LARGEST_MAP + 1, LARGEST_MAP + 1)),  # the maze fills its first rows and columns
        ("target", np.int64, 2),
        ("pos", np.float32, 2),
        ("dir", np.float32, 2),
        ("plane", np.float32, 2),  # from the middle of the view to its right edge
        ("won", np.bool_),
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        side = 2 * (self.map_size // 2) + 1
        start_a, start_b = (np.float32(value) for value in self.init_pos)
        if not all(0 < value < side and int(value) % 2 == 1 for value in (start_a, start_b)):
            raise ValueError(
                f"init_pos={list(self.init_pos)} can be inside a wall; "
                f"the whole part of each number must be odd and at most {side - 2}"
            )
        dt = 1000 / runner.fps / 1000
        return super().rules(runner) | {
            "side": side,
            "start_a": start_a,
            "start_b": start_b,
            "depth_limit": self.init_pos_distance_to_target or self.map_size**2,
            "resolution": self.resolution,
            "move_speed": np.float32(self.move_speed),
            "dt": np.float32(dt),
            "turn_cos": math.cos(self.turn_speed * dt),
            "turn_sin": math.sin(self.turn_speed * dt),
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        maze = np.empty((r.side, r.side), np.uint8)
        _lay_walls(maze, rng)
        i, j = _pick_target(maze, int(r.start_a), int(r.start_b), r.depth_limit, rng)
        maze[i, j] = TARGET
        s.grid[: r.side, : r.side] = maze
        s.target[:], s.pos[:], s.won = (i, j), (r.start_a, r.start_b), False
        s.dir[:], s.plane[:] = (1.0, 0.0), (0.0, 0.66)
        if _sight_target(s)[1] < 1.5:  # the player begins by looking away
            s.dir[:], s.plane[:] = (-1.0, 0.0), (0.0, -0.66)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        s.score += r.tick
        if action in (FORWARD, BACKWARD):
            _walk(s, r, r.move_speed if action == FORWARD else -r.move_speed)
        elif action in (LEFT, RIGHT):
            sin = r.turn_sin if action == RIGHT else -r.turn_sin
            _rotate(s.dir, r.turn_cos, sin)
            _rotate(s.plane, r.turn_cos, sin)
        distance, bearing = _sight_target(s)
        if distance < 1.1 and bearing < 0.8:  # even with a wall in between
            s.score += r.win
            s.won = s.over = True

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        canvas[: r.height // 2], canvas[r.height // 2 :] = SKY, FLOOR
        for column in range(0, r.width, r.resolution):
            across = np.float32(2 * column / r.width - 1)
            cell, axis, depth = _cast(s, s.dir[0] + s.plane[0] * across, s.dir[1] + s.plane[1] * across)
            tall = np.trunc(r.height / abs(depth + EPSILON))
            top = int(max(0.0, r.height / 2 - tall / 2))
            bottom = int(min(r.height - 1.0, r.height / 2 + tall / 2))
            red, other = _shade(255, axis, depth), _shade(100 if cell == TARGET else 255, axis, depth)
            left = column - (r.resolution - 1) // 2
            fill_rect(canvas, left, top, r.resolution, bottom - top + 1, red << 16 | other << 8 | other)
