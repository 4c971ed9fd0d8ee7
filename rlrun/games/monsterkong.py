"""MonsterKong: collect coins, dodge fireballs and climb to the princess. Speeds are pixels per frame.

As the original runs under Python 3, the player cannot step off the top of a ladder, and so cannot win.
`python2_movement` restores the whole-number division that the game was written for.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import uniform
from rlrun.games import monsterkong_art, monsterkong_pixels, patches
from rlrun.games.boxes import Box, centred, overlap
from rlrun.games.game import Game, Runner, state_type
from rlrun.games.monsterkong_art import (
    BACKGROUND,
    COIN_ART,
    FIREBALL_ART,
    LADDER_ART,
    MONSTER_ART,
    PLAYER_ART,
    PRINCESS_ART,
    WALL_ART,
)
from rlrun.games.monsterkong_board import (
    CELL,
    COLUMNS,
    EMPTY,
    LADDER,
    MOST_COINS,
    ROWS,
    WALL,
    body,
    cells_under,
    lay_board,
    row_touched,
    scatter_coins,
    touches,
)
from rlrun.games.screen import Camera, Screen, blit, fill_rect

WIDTH, HEIGHT = 500, 465
LEFT, RIGHT, JUMP, UP, DOWN = range(5)
MONSTER_STARTS = (100, 700, 400)  # the second is off the board, as in the original
MOST_MONSTERS, FIREBALLS_EACH = 3, 5
MOST_FIREBALLS = MOST_MONSTERS * FIREBALLS_EACH
DRAIN_X, DRAIN_Y = 50.0, 440.0  # where fireballs vanish, and where the player is sent back to
PRINCESS_X, PRINCESS_Y = 50.0, 48.0


@kernel
def _heading(rng: Record) -> int:
    return 1 if int(100 * uniform(rng, 0.0, 1.0)) % 2 == 0 else -1


@kernel
def _add_monster(s: Record, rng: Record) -> None:
    new = s.monsters
    s.monster_x[new], s.monster_y[new] = MONSTER_STARTS[new], 117
    s.monster_dir[new], s.monster_pause[new] = _heading(rng), 0
    s.monsters += 1


@kernel
def _throw(s: Record, r: Record, rng: Record) -> None:
    for monster in range(s.monsters):
        if s.timer == 23 * monster and s.fireballs < FIREBALLS_EACH * s.monsters:
            new = s.fireballs
            s.fireball_x[new], s.fireball_y[new] = s.monster_x[monster], s.monster_y[monster] + 15
            s.fireball_dir[new], s.fireball_falling[new], s.fireball_tag[new] = _heading(rng), False, new
            s.fireball_speed[new] = 2 + (s.monsters // 2 if r.python2_movement else s.monsters / 2)
            s.fireballs += 1
            s.monster_y[monster] -= 12
            s.monster_pause[monster] = 15
    s.timer = (s.timer + 1) % 70


@kernel
def _find_footing(s: Record, r: Record) -> bool:
    """Takes hold of a ladder, or lets go. Returns whether the player stands on a wall."""
    below = s.y + 2
    above = below - 2 - 2
    s.y = above + 2  # the original probes by moving and moving back, which can change the last bit
    supported, capped = touches(s.grid, WALL, s.x, below), touches(s.grid, WALL, s.x, above)
    if supported or not touches(s.grid, LADDER, s.x, below):
        s.on_ladder = False
        return supported
    rows, columns = cells_under(s.x, below)
    for row in rows:
        for column in columns:
            if s.grid[row, column] == LADDER and CELL * row + r.cell_middle >= s.y:
                s.on_ladder, s.airborne = True, False
                if capped:
                    s.y += 3
    return False


@kernel
def _act(s: Record, r: Record, action: int, supported: bool) -> None:
    if action in (LEFT, RIGHT):
        s.facing = -1 if action == LEFT else 1
        if not touches(s.grid, WALL, s.x + 5 * s.facing, s.y):
            s.x += 5 * s.facing
    elif action == JUMP or (action == UP and not s.on_ladder and touches(s.grid, LADDER, s.x, s.y)):
        if supported and not s.airborne:
            s.airborne, s.rise = True, 7.0
    elif action == UP and s.on_ladder:
        s.y, s.facing = s.y - r.climb, 0
        if touches(s.grid, WALL, s.x, s.y) or not touches(s.grid, LADDER, s.x, s.y):
            s.y += r.descent  # under Python 2 this is a pixel short, which is what frees the player
    elif action == DOWN and s.on_ladder:
        s.y, s.facing = s.y + r.descent, 0


@kernel
def _fall(s: Record, r: Record) -> None:
    if not s.airborne:
        below = s.y + 2
        s.y = below - 2
        if touches(s.grid, WALL, s.x, below) or touches(s.grid, LADDER, s.x, below):
            return
        s.airborne, s.rise = True, 0.0
    row = row_touched(s.grid, WALL, s.x, s.y)
    if row >= 0:
        middle = CELL * row + r.cell_middle
        if middle > s.y:
            s.y, s.airborne = middle - 16, False
            return
        if middle < s.y:
            s.y, s.rise = middle + 16, 0.0
    s.y -= s.rise
    s.rise = max(s.rise - 0.85, -8.0)


@kernel
def _move_fireball(s: Record, rng: Record, ball: int) -> None:
    x, y, speed = s.fireball_x[ball], s.fireball_y[ball], s.fireball_speed[ball]
    if s.fireball_falling[ball]:
        s.fireball_y[ball] += speed
        if touches(s.grid, WALL, x, y + 2 * speed):
            s.fireball_falling[ball], s.fireball_dir[ball] = False, _heading(rng)
        return
    if not touches(s.grid, WALL, x, y + speed):
        over_ladder = touches(s.grid, LADDER, x, y + speed)
        s.fireball_falling[ball] = not over_ladder or int(100 * uniform(rng, 0.0, 1.0)) % 20 >= 15
    if touches(s.grid, WALL, x + 2 * speed * s.fireball_dir[ball], y):
        s.fireball_dir[ball] *= -1
    else:
        s.fireball_x[ball] += speed * s.fireball_dir[ball]


@kernel
def _drain(s: Record, tag: int) -> None:
    """Removes a fireball by its tag. Hits leave tags out of step, so it may remove the wrong one."""
    for ball in range(s.fireballs):
        if not s.fireball_gone[ball] and s.fireball_tag[ball] == tag:
            s.fireball_gone[ball] = True
            break
    for ball in range(s.fireballs):
        if not s.fireball_gone[ball] and s.fireball_tag[ball] > tag:
            s.fireball_tag[ball] -= 1


@kernel
def _run_fireballs(s: Record, r: Record, rng: Record, player: Box) -> None:
    s.fireball_gone[:] = False
    for ball in range(s.fireballs):  # one that goes before its turn still takes it
        _move_fireball(s, rng, ball)
        x, y = s.fireball_x[ball], s.fireball_y[ball]
        if overlap(body(x, y + s.fireball_speed[ball]), player):
            s.fireball_gone[ball] = True
            s.score += r.negative
            s.x, s.y, s.lives = DRAIN_X, DRAIN_Y, s.lives - 1
        if overlap(body(x, y), body(DRAIN_X, DRAIN_Y)):
            _drain(s, s.fireball_tag[ball])
    kept = 0
    for ball in range(s.fireballs):
        if not s.fireball_gone[ball]:
            s.fireball_x[kept], s.fireball_y[kept] = s.fireball_x[ball], s.fireball_y[ball]
            s.fireball_dir[kept], s.fireball_speed[kept] = s.fireball_dir[ball], s.fireball_speed[ball]
            s.fireball_tag[kept], s.fireball_falling[kept] = s.fireball_tag[ball], s.fireball_falling[ball]
            kept += 1
    s.fireballs = kept


@kernel
def _collect_coins(s: Record, r: Record, player: Box) -> None:
    kept = 0
    for coin in range(s.coins):
        row, column = s.coin_cell[coin, 0], s.coin_cell[coin, 1]
        if overlap((CELL * column, CELL * row, CELL, CELL), player):
            s.score += r.positive
            s.coins_collected += 1
            s.grid[row, column] = EMPTY
        else:
            s.coin_cell[kept, 0], s.coin_cell[kept, 1] = row, column
            kept += 1
    s.coins = kept


@kernel
def _princess() -> Box:
    return centred(PRINCESS_X, PRINCESS_Y, 18, 25)


@kernel
def _win(s: Record, r: Record, rng: Record) -> None:
    """Rewards a win, and restarts with new coins and another monster. The old coins leave their marks."""
    s.score += r.win
    s.wins += 1
    s.x, s.y, s.fireballs = DRAIN_X, DRAIN_Y, 0
    s.coins = scatter_coins(s.grid, s.coin_cell, rng)
    if s.monsters < MOST_MONSTERS:
        _add_monster(s, rng)


@kernel
def _move_monsters(s: Record) -> None:
    for monster in range(s.monsters):
        if s.monster_pause[monster] > 0:
            s.monster_pause[monster] -= 1
            if s.monster_pause[monster] == 0:
                s.monster_y[monster] += 12
        elif touches(s.grid, WALL, s.monster_x[monster] + 22 * s.monster_dir[monster], s.monster_y[monster]):
            s.monster_dir[monster] *= -1
        else:
            s.monster_x[monster] += 2 * s.monster_dir[monster]


@kernel
def _show(s: Record, image: int, box: Box) -> None:
    s.sprite[s.sprites, 0], s.sprite[s.sprites, 1], s.sprite[s.sprites, 2] = image, box[0], box[1]
    s.sprites += 1


@kernel
def _list_sprites(s: Record) -> None:
    """Lists the sprites for `draw` to show, since the original takes its image halfway through a frame."""
    s.sprites = 0
    _show(s, PLAYER_ART + s.facing, body(s.x, s.y))
    for coin in range(s.coins):
        _show(s, COIN_ART, (CELL * s.coin_cell[coin, 1], CELL * s.coin_cell[coin, 0], CELL, CELL))
    for ball in range(s.fireballs):
        _show(s, FIREBALL_ART + s.fireball_dir[ball], body(s.fireball_x[ball], s.fireball_y[ball]))
    for monster in range(s.monsters):
        _show(s, MONSTER_ART, body(s.monster_x[monster], s.monster_y[monster]))
    _show(s, PRINCESS_ART, _princess())


@dataclass(frozen=True)
class MonsterKong(Game):
    width: ClassVar[int] = WIDTH  # type: ignore[misc]  # the screen's size is not an option here
    height: ClassVar[int] = HEIGHT  # type: ignore[misc]
    python2_movement: bool = False

    actions = ("left", "right", "jump", "up", "down", "noop")
    rewards: ClassVar = {"positive": 5.0, "negative": -25.0, "win": 50.0, "tick": 0.0}
    max_frames = 2000
    figures: ClassVar = {"score": "coins_collected", "wins": "wins"}
    state = state_type(
        ("grid", np.uint8, (ROWS, COLUMNS)),
        ("x", np.float64),  # positions are centres
        ("y", np.float64),
        ("rise", np.float64),  # upward speed while airborne
        ("on_ladder", np.bool_),
        ("airborne", np.bool_),
        ("lives", np.int64),
        ("timer", np.int64),  # tells the monsters when to throw
        ("coins", np.int64),  # each count says how much of the arrays below it is in use, oldest first
        ("coin_cell", np.int64, (MOST_COINS, 2)),  # row, column
        ("monsters", np.int64),
        *[(f"monster_{name}", np.int64, MOST_MONSTERS) for name in ("x", "y", "dir", "pause")],
        ("fireballs", np.int64),
        *[(f"fireball_{name}", np.float64, MOST_FIREBALLS) for name in ("x", "y", "speed")],
        *[(f"fireball_{name}", np.int64, MOST_FIREBALLS) for name in ("dir", "tag")],
        *[(f"fireball_{name}", np.uint8, MOST_FIREBALLS) for name in ("falling", "gone")],  # flags
        ("coins_collected", np.int64),
        ("wins", np.int64),
        ("facing", np.int64),  # -1, 0 or 1; this and the sprites are only for drawing
        ("sprites", np.int64),
        ("sprite", np.int64, (2 + MOST_COINS + MOST_FIREBALLS + MOST_MONSTERS, 3)),  # image, left, top
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        if runner.fps != 30:
            raise ValueError(f"MonsterKong runs only at fps=30, not {runner.fps}")
        climb, descent, cell_middle = (3.0, 2.0, 7.0) if self.python2_movement else (2.5, 2.5, 7.5)
        return super().rules(runner) | {
            "python2_movement": self.python2_movement,
            "climb": climb,
            "descent": descent,
            "cell_middle": cell_middle,
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.x, s.y, s.rise, s.on_ladder, s.airborne, s.lives = 250.0, 435.0, 0.0, False, False, 3
        s.timer = s.monsters = s.fireballs = s.coins_collected = s.wins = s.facing = 0
        _add_monster(s, rng)
        lay_board(s.grid, rng)
        s.coins = scatter_coins(s.grid, s.coin_cell, rng)
        _list_sprites(s)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        s.score += r.tick
        _throw(s, r, rng)
        _act(s, r, action, _find_footing(s, r))
        if not s.on_ladder:
            _fall(s, r)
        _list_sprites(s)

        player = body(s.x, s.y)  # it stays here for the rest of the frame, even if a hit sends it back
        _run_fireballs(s, r, rng, player)
        _collect_coins(s, r, player)
        if overlap(player, _princess()) or s.y < 60:
            _win(s, r, rng)
        _move_monsters(s)
        s.over = s.lives <= 0

    def art(self) -> tuple[Array, ...]:
        return monsterkong_art.paint()

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        fill_rect(canvas, 0, 0, r.width, r.height, BACKGROUND)
        wall, ladder = art[WALL_ART], art[LADDER_ART]
        for row in range(ROWS):
            for column in range(COLUMNS):
                if s.grid[row, column] == WALL:
                    blit(canvas, wall, CELL * column, CELL * row)
                elif s.grid[row, column] == LADDER:
                    blit(canvas, ladder, CELL * column, CELL * row)
        for i in range(s.sprites):
            blit(canvas, art[s.sprite[i, 0]], s.sprite[i, 1], s.sprite[i, 2])

    def direct_camera(self, screen: Screen, count: int) -> Camera | None:
        if type(self) is not MonsterKong or not patches.suits(screen, WIDTH, HEIGHT):
            return None  # a subclass may look different
        return monsterkong_pixels.camera(WIDTH, HEIGHT, screen, np.zeros(count, self.state))
