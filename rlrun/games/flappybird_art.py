"""FlappyBird's images, painted from shapes in the original's sizes and main colours."""

import math

import numpy as np
from PIL import Image, ImageDraw

from rlrun.compiler.jit import Array
from rlrun.games.screen import pack

Colour = tuple[int, int, int]

BIRD_WIDTH, BIRD_HEIGHT, PIPE_WIDTH = 34, 24, 52
CAP_HEIGHT = 18  # beyond its cap, every row of a pipe is the same
PIPE_SPEED, GROUND_PERIOD = 4, 48  # the ground scrolls with the pipes
OUTLINE, WHITE = (83, 56, 70), (250, 250, 250)
SKIES = [((78, 192, 202), (94, 226, 112)), ((0, 135, 147), (0, 163, 0))]  # air and hills, by day and night
PIPES = [(189, 117, 86), (146, 175, 83)]
BIRDS = [(252, 56, 0), (75, 193, 248), (248, 183, 51)]


def paint(width: int, height: int) -> tuple[Array, ...]:
    """Paints skies and pipes (upper, then lower) by colour, the ground, and birds by colour and pose."""
    lower_pipes = [_pipe(colour, height) for colour in PIPES]
    return (
        np.array([_sky(air, hills, width, height) for air, hills in SKIES]),
        np.array([(pipe[::-1], pipe) for pipe in lower_pipes]),
        _ground(width + GROUND_PERIOD, height - int(0.79 * height)),
        np.array([[_bird(colour, wing) for wing in (-5, 0, 5)] for colour in BIRDS]),
    )


def _blend(colour: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(colour, other, strict=True))
    return red, green, blue


def _sky(air: Colour, hills: Colour, width: int, height: int) -> Array:
    image = Image.new("RGB", (width, height), air)
    pen = ImageDraw.Draw(image)
    for x, y in [(0.1, 0.12), (0.62, 0.24), (0.3, 0.46)]:
        left, top, cloud = x * width, y * height, _blend(air, WHITE, 0.35)
        pen.rounded_rectangle((left, top, left + 72, top + 16), 8, cloud)
        pen.ellipse((left + 14, top - 12, left + 48, top + 14), cloud)
    for base, swell, wave, colour in [(0.69, 16, 38, _blend(air, hills, 0.45)), (0.75, 9, 23, hills)]:
        ridge = [(x, base * height + swell * math.sin(x / wave + 10 * base)) for x in range(width + 1)]
        pen.polygon([*ridge, (width, height), (0, height)], colour)
    return pack(np.asarray(image))


def _pipe(colour: Colour, length: int) -> Array:
    image = Image.new("RGBA", (PIPE_WIDTH, length))
    pen = ImageDraw.Draw(image)
    pen.rectangle((2, 10, 49, length + 2), colour, OUTLINE, 2)
    pen.rectangle((9, 10, 14, length), _blend(colour, WHITE, 0.35))
    pen.rectangle((39, 10, 47, length), _blend(colour, OUTLINE, 0.25))
    pen.rounded_rectangle((0, 0, 51, CAP_HEIGHT - 1), 4, _blend(colour, WHITE, 0.15), OUTLINE, 2)
    for x in range(9, 45, 10):
        pen.ellipse((x, 7, x + 3, 10), OUTLINE)
    return pack(np.asarray(image))


def _ground(width: int, height: int) -> Array:
    sand = (222, 216, 149)
    image = Image.new("RGB", (width, height), sand)
    pen = ImageDraw.Draw(image)
    for x in range(0, width, GROUND_PERIOD // 3):
        pen.ellipse((x, 2, x + 15, 18), (115, 191, 46))
    pen.rectangle((0, 0, width, 8), (156, 230, 89))
    pen.rectangle((0, 0, width, 1), OUTLINE)
    for x in range(0, width, GROUND_PERIOD):
        for dx, y in [(6, 36), (30, 58), (16, 86)]:
            pen.ellipse((x + dx, y, x + dx + 7, y + 3), _blend(sand, OUTLINE, 0.15))
    return pack(np.asarray(image))


def _bird(colour: Colour, wing: int) -> Array:
    image = Image.new("RGBA", (BIRD_WIDTH, BIRD_HEIGHT))
    pen = ImageDraw.Draw(image)
    pen.polygon([(0, 5), (9, 10), (8, 16), (0, 14), (3, 10)], colour, OUTLINE)
    pen.polygon([(26, 8), (33, 12), (26, 16)], (255, 150, 40), OUTLINE)
    pen.ellipse((5, 0, 28, 23), colour, OUTLINE)
    pen.chord((7, 2, 26, 22), 10, 130, WHITE)
    pen.polygon([(17, 10), (6, 12 + wing), (16, 16)], _blend(colour, OUTLINE, 0.35), OUTLINE)
    pen.ellipse((19, 4, 25, 10), WHITE)
    pen.ellipse((22, 6, 24, 8), OUTLINE)
    return pack(np.asarray(image))
