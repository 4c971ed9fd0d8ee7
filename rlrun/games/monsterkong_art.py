"""MonsterKong's images, painted from shapes.

An agent sees a figure as two or three grey pixels a side, so each kind is a solid shape with a brightness
of its own: the board is dim, coins are small, fireballs are bright, and the player is brightest.
"""

import numpy as np
from PIL import Image, ImageDraw

from rlrun.compiler.jit import Array
from rlrun.games.screen import pack

DARK, WHITE = (30, 20, 30), (255, 255, 255)
BACKGROUND = 0x281400
# Places in `art`. The player and the fireball have an image on each side of theirs, for the two headings.
WALL_ART, LADDER_ART, COIN_ART, MONSTER_ART, PRINCESS_ART, PLAYER_ART, FIREBALL_ART = 0, 1, 2, 3, 4, 6, 9


def paint() -> tuple[Array, ...]:
    """Paints the wall, ladder, coin, monster and princess, then the player and a fireball at each heading."""
    images = [_wall(), _ladder(), _coin(), _monster(), _princess()]
    images += [figure(heading) for figure in (_player, _fireball) for heading in (-1, 0, 1)]
    return tuple(pack(np.asarray(image)) for image in images)


def _sheet(width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (width, height))
    return image, ImageDraw.Draw(image)


def _wall() -> Image.Image:
    image, pen = _sheet(15, 15)
    pen.rectangle((0, 0, 14, 14), (112, 62, 34))
    for brick in [(0, 0, 13, 6), (0, 8, 5, 13), (7, 8, 14, 13)]:
        pen.rectangle(brick, (156, 88, 44))
    return image


def _ladder() -> Image.Image:
    image, pen = _sheet(15, 15)
    for bar in [(1, 0, 2, 14), (12, 0, 13, 14), (1, 1, 13, 2), (1, 6, 13, 7), (1, 11, 13, 12)]:
        pen.rectangle(bar, (52, 104, 128))
    return image


def _coin() -> Image.Image:
    image, pen = _sheet(15, 15)
    pen.ellipse((3, 2, 11, 12), (208, 164, 28), (150, 108, 16))
    pen.line((7, 5, 7, 9), (248, 224, 96))
    return image


def _fireball(heading: int) -> Image.Image:
    image, pen = _sheet(15, 15)
    pen.ellipse((0, 0, 14, 14), (255, 128, 24))
    for y in (1, 7, 13):  # flames trail behind
        pen.polygon([(7, y - 2), (7 - 8 * heading, y), (7, y + 2)], (255, 128, 24))
    pen.ellipse((3 + 2 * heading, 3, 11 + 2 * heading, 11), (255, 212, 72))
    return image


def _player(heading: int) -> Image.Image:
    """Paints the player, a figure in a white suit and helmet."""
    image, pen = _sheet(16, 16)
    pen.rounded_rectangle((1, 0, 14, 8), 3, WHITE)
    pen.rectangle((0, 8, 15, 12), WHITE)
    pen.rectangle((2, 13, 6, 15), WHITE)
    pen.rectangle((9, 13, 13, 15), WHITE)
    pen.rectangle((4 + 3 * heading, 3, 11 + 3 * heading, 5), (110, 200, 255))
    return image


def _monster() -> Image.Image:
    """Paints the monster. Its collision box is the top-left 15 pixels, and the floor is 40 pixels down."""
    image, pen = _sheet(30, 40)
    fur = (150, 96, 200)
    for side in (0, 21):
        pen.polygon([(side + 4, 0), (side + 8, 12), (side, 12)], (230, 220, 190))
        pen.rectangle((side + 1, 30, side + 7, 39), fur)
    pen.rounded_rectangle((0, 7, 29, 34), 8, fur)
    for left in (6, 17):
        pen.ellipse((left, 12, left + 6, 18), WHITE)
        pen.rectangle((left + 2, 15, left + 4, 17), DARK)
    pen.rectangle((7, 23, 22, 28), DARK)
    for left in (8, 13, 18):
        pen.polygon([(left, 23), (left + 3, 23), (left + 1, 26)], WHITE)
    return image


def _princess() -> Image.Image:
    image, pen = _sheet(18, 25)
    pen.polygon([(6, 11), (11, 11), (17, 24), (0, 24)], (244, 120, 180))
    pen.ellipse((3, 3, 14, 14), (150, 72, 32))
    pen.ellipse((5, 5, 12, 12), (255, 214, 170))
    pen.point([(7, 8), (10, 8)], DARK)
    pen.polygon([(5, 4), (5, 0), (7, 2), (9, 0), (10, 2), (12, 0), (12, 4)], (255, 216, 48))
    return image
