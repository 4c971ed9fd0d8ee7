"""Ride-sharing dispatch (de Lima et al., 2020): every passenger is given a car, all in one decision.

A place is (row, column). An instance is `cars`, (most cars, 2); `rides`, (most passengers, 4), each a pick-up
and a drop-off; and `counts`, how many cars and passengers there are. Those come first, and the rest is zero.
"""

import functools
import itertools
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from PIL import Image, ImageColor, ImageDraw
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import integer
from rlrun.config.switches import Needs
from rlrun.config.types import Count, Int

DOWN, UP, RIGHT, LEFT = range(4)


@dataclass(frozen=True)
class City:
    passengers: Annotated[Int, Field(ge=1, le=100)] = 7
    cars: Annotated[Int, Field(ge=1, le=100)] = 2
    variable: bool = False
    size: Annotated[Int, Field(ge=2, le=2000)] = 100
    max_cost: Annotated[Int, Field(ge=0, le=1000)] = 9
    map_seed: Annotated[Count, Needs("env.options.max_cost above 0", lambda own, _: own.max_cost)] = 0

    def __post_init__(self) -> None:
        if max(self.cars, self.passengers) > self.size**2:
            raise ValueError(
                f"size={self.size} has too few cells for that many cars or passengers. Use a larger size"
            )

    @property
    def roads(self) -> Array:
        return _roads(self.size, self.max_cost, self.map_seed)


@functools.lru_cache(maxsize=2)
def _roads(size: int, max_cost: int, seed: int) -> Array:
    """Cumulative travel times in ticks along each column and row, shaped (directions, lines, cells)."""
    ticks = 1 + np.random.default_rng(seed).integers(max_cost + 1, size=(4, size, size), dtype=np.int32)
    return ticks.cumsum(axis=2, dtype=np.int32)


@kernel
def distance(a: Array, b: Array) -> int:
    """The Manhattan distance between two places, in cells."""
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


@kernel
def travel(roads: Array, row: int, column: int, to_row: int, to_column: int) -> int:
    """The ticks of a route, which changes row first and then column, whatever the edges cost."""
    first = roads[DOWN if to_row > row else UP, column]
    second = roads[RIGHT if to_column > column else LEFT, to_row]
    return abs(first[to_row] - first[row]) + abs(second[to_column] - second[column])


@kernel
def serve(roads: Array, cars: Array, rides: Array, given: Array, waits: Array) -> int:
    """Serves the rides in order, each in its `given` car. Fills in `waits`, and returns the duration."""
    places, clocks = cars.copy(), np.zeros(len(cars), np.int64)
    for i, (row, column, to_row, to_column) in enumerate(rides):
        car = given[i]
        if not 0 <= car < len(cars):
            raise ValueError("A passenger was given a car that is not there.")
        waits[i] = boarding = clocks[car] + travel(roads, places[car, 0], places[car, 1], row, column)
        clocks[car] = boarding + 1 + travel(roads, row, column, to_row, to_column) + 1
        places[car, 0], places[car, 1] = to_row, to_column
    return clocks.max()


@kernel
def _shortest(roads: Array, cars: Array, rides: Array, dispatches: Array) -> int:
    waits = np.zeros(len(rides))
    return min([serve(roads, cars, rides, given, waits) for given in dispatches])


@functools.cache
def _every_dispatch(cars: int, passengers: int) -> Array:
    return np.array(list(itertools.product(range(cars), repeat=passengers)))


def best_duration(roads: Array, cars: Array, rides: Array) -> int:
    """The shortest possible duration, found by trying every dispatch with the hidden costs known."""
    return _shortest(roads, cars, rides, _every_dispatch(len(cars), len(rides)))


@kernel
def _place_apart(places: Array, index: int, size: int, rng: Record) -> None:
    """Draws a cell for places[index] that none before it has."""
    taken = True
    while taken:
        places[index, 0], places[index, 1] = integer(rng, 0, size - 1), integer(rng, 0, size - 1)
        taken = False
        for other in range(index):
            taken |= places[other, 0] == places[index, 0] and places[other, 1] == places[index, 1]


@kernel
def deal(cars: Array, rides: Array, counts: Array, size: int, variable: bool, rng: Record) -> None:
    cars[:] = rides[:] = 0
    counts[0] = integer(rng, 1, len(cars)) if variable else len(cars)
    counts[1] = integer(rng, 1, len(rides)) if variable else len(rides)
    for car in range(counts[0]):
        _place_apart(cars, car, size, rng)
    for ride in range(counts[1]):
        _place_apart(rides, ride, size, rng)
        _place_apart(rides[ride].reshape(2, 2), 1, size, rng)


def image(size: int, cars: Array, rides: Array, given: Array | None, caption: str) -> Array:
    """Draws a dispatch.

    Cars are squares, pick-ups are discs and drop-offs are rings. A route is thick while it has a passenger.
    """
    side, margin = 1120, 48  # drawn at twice the size, to be smoothed
    image = Image.new("RGB", (side, side + 56), "#f7f5ef")
    draw, step = ImageDraw.Draw(image), (side - 2 * margin) / (size - 1)
    hues = [ImageColor.getrgb(f"hsl({(215 + 137.5 * car) % 360},65%,42%)") for car in range(len(cars))]

    def at(row: int, column: int) -> tuple[float, float]:
        return margin + column * step, margin + row * step

    def box(place: Array, half: int) -> list[float]:
        x, y = at(*place)
        return [x - half, y - half, x + half, y + half]

    def route(start: Array, end: Array, colour: tuple[int, ...], width: int) -> None:
        draw.line([at(*start), at(end[0], start[1]), at(*end)], colour, width, "curve")

    draw.rectangle([at(0, 0), at(size - 1, size - 1)], outline="#d5d0c4", width=2)
    colours = [(130, 134, 142)] * len(rides) if given is None else [hues[car] for car in given]
    places = cars.copy()
    for i, ride in enumerate(rides):
        if given is not None:
            route(places[given[i]], ride[:2], colours[i], 2)
            places[given[i]] = ride[2:]
        route(ride[:2], ride[2:], colours[i], 7)
    for place, hue in zip(cars, hues, strict=True):
        draw.rectangle(box(place, 17), hue, "white", 2)
    for i, (ride, colour) in enumerate(zip(rides, colours, strict=True)):
        draw.ellipse(box(ride[2:], 12), "white", colour, 5)
        draw.ellipse(box(ride[:2], 20), colour)
        draw.text(at(*ride[:2]), str(i + 1), "white", anchor="mm", font_size=24)
    draw.text((margin, side + 10), caption, "#4a4f59", anchor="lm", font_size=28)
    return np.array(image.reduce(2))
