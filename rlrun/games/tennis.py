"""Two rackets keep a ball going over a net. The task is that of Unity's Tennis; the physics is our own.

The court runs from x = -12 to 12, with the net at 0. Player 0 has the left half. Each player sees, and acts
in, a frame that is mirrored so that its own half is on the left.
"""

import numpy as np

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import uniform
from rlrun.games.screen import fill_disc, fill_rect, unpack

PLAYERS = ("left", "right")
FRAME = 8  # numbers that a player sees
SCALE = 4.0  # what they are divided by
TICKS, TICK, GRAVITY = 5, 0.02, 9.81
BACK_LINE, NET_HEIGHT, REST = 12.0, 2.0, 0.5
OVER_THE_NET, FAULT = 0.1, -0.01
NOBODY = -1

STATE = np.dtype(
    [
        ("rackets", np.float64, (2, 4)),  # x, y, vx, vy, each in its player's frame
        ("ball", np.float64, (4,)),  # x, y, vx, vy
        ("hitter", np.int64),  # who touched the ball last
        ("returns", np.float64, (2,)),
    ]
)


@kernel
def _mirror(player: int) -> float:
    return 1.0 - 2.0 * player


@kernel
def _serve(court: Record, rng: Record) -> None:
    court.rackets[:] = court.ball[:] = court.returns[:] = 0
    for racket in court.rackets:
        racket[0], racket[1] = -uniform(rng, 2.0, 10.0), REST
    court.ball[0] = uniform(rng, 2.0, 10.0) * (1 if uniform(rng, 0.0, 1.0) < 0.5 else -1)
    court.ball[1], court.hitter = 10.0, NOBODY


@kernel
def _move_racket(racket: Array) -> None:
    racket[3] -= GRAVITY * TICK
    racket[0] += racket[2] * TICK
    racket[1] += racket[3] * TICK
    if racket[1] <= REST:
        racket[1], racket[3] = REST, 0.0
    if not -11 < racket[0] < -1:
        racket[0], racket[2] = min(max(racket[0], -11.0), -1.0), 0.0


@kernel
def _tick(court: Record, rewards: Array) -> int:
    """Advances the physics by one tick. Returns the player who has made a fault, or NOBODY."""
    ball, rackets = court.ball, court.rackets
    x_before, heights_before = ball[0], (ball[1] - rackets[0, 1], ball[1] - rackets[1, 1])
    for racket in rackets:
        _move_racket(racket)
    ball[3] -= GRAVITY * TICK
    ball[0] += ball[2] * TICK
    ball[1] += ball[3] * TICK

    if (x_before < 0) != (ball[0] < 0):
        if ball[1] < NET_HEIGHT:
            return court.hitter
        rewards[court.hitter] += OVER_THE_NET
    player = 0 if ball[0] < 0 else 1
    racket, mirror = rackets[player], _mirror(player)
    offset = mirror * ball[0] - racket[0]
    if ball[3] < 0 and heights_before[player] > 0 and ball[1] <= racket[1] and abs(offset) <= 1:
        if court.hitter == player:
            return player
        ball[1], court.hitter = racket[1], player
        ball[2], ball[3] = mirror * (6 + 0.1 * racket[2] + 0.5 * offset), 9.4 + 0.3 * racket[3]
    if abs(ball[0]) > BACK_LINE:
        return court.hitter
    return player if ball[1] <= 0 else NOBODY


@kernel
def serve(courts: Array, streams: Array, chosen: Array) -> None:
    for i in range(len(courts)):
        if chosen[i]:
            _serve(courts[i], streams[i])


@kernel
def play(courts: Array, actions: Array, active: Array) -> tuple[Array, Array, Array]:
    """Steps the active courts.

    Returns each score's rise, the players' rewards, and whether a fault ended play.

    The score is the better player's return.
    """
    gains, rewards, over = np.zeros(len(courts)), np.zeros((len(courts), 2)), np.zeros(len(courts), np.bool_)
    for i in range(len(courts)):
        if not active[i]:
            continue
        court = courts[i]
        for player, racket in enumerate(court.rackets):
            racket[2] = 10 * min(max(actions[i, player, 0], -1.0), 1.0)
            if racket[1] == REST and actions[i, player, 1] > 0.5:
                racket[3] = 5.0
        for _ in range(TICKS):
            at_fault = _tick(court, rewards[i])
            if at_fault != NOBODY:
                rewards[i, at_fault] += FAULT
                over[i] = True
                break
        before = court.returns.max()
        court.returns[:] += rewards[i]
        gains[i] = court.returns.max() - before
    return gains, rewards, over


@kernel
def observe(courts: Array) -> Array:
    """The observations, shaped (courts, players, FRAME): x, y, vx and vy of the racket, then of the ball."""
    obs = np.empty((len(courts), 2, FRAME), np.float32)
    for i in range(len(courts)):
        for player in range(2):
            for j in range(4):
                obs[i, player, j] = courts[i].rackets[player, j] / SCALE
                obs[i, player, 4 + j] = courts[i].ball[j] * (1.0 if j % 2 else _mirror(player)) / SCALE
    return obs


def scripted_actions(obs: Array) -> Array:
    """The scripted player's actions.

    It goes to where the ball will come down, or to the middle if that is across the net. It never jumps.
    """
    racket_x, _, _, _, x, y, vx, vy = np.moveaxis(obs[..., -FRAME:] * SCALE, -1, 0)
    seconds = (vy + np.sqrt(np.maximum(vy**2 + 2 * GRAVITY * (y - REST), 0))) / GRAVITY
    landing = x + vx * seconds
    move = (np.where(landing < 0, landing, -6) - racket_x).clip(-1, 1)
    return np.stack([move, np.zeros_like(move)], axis=-1)


def image(court: Record) -> Array:
    """Draws a court as (height, width, 3) bytes."""
    unit, width, height, floor = 26, 676, 320, 296
    canvas = np.full((height, width), 0xDCEBF5, np.uint32)

    def bar(x: float, y: float, half_width: float, depth: int, colour: int) -> None:
        left, top = round(width / 2 + (x - half_width) * unit), round(floor - y * unit)
        fill_rect(canvas, left, top, round(2 * half_width * unit), depth, colour)

    bar(0, 0, 13, height - floor, 0x8A9A7B)
    bar(0, 0, BACK_LINE, height - floor, 0x4FAE6A)
    bar(0, NET_HEIGHT, 0.08, round(NET_HEIGHT * unit), 0x4A4F59)
    for player, colour in enumerate((0x1F4E8C, 0xD4574A)):
        x, y = court["rackets"][player, :2]
        bar(-x if player else x, y, 1, 7, colour)
    x, y = court["ball"][:2]
    fill_disc(canvas, round(width / 2 + x * unit) - 7, round(floor - y * unit) - 14, 7, 0xD9A30D)
    return unpack(canvas)
