"""Pong: the player has the left paddle, and a scripted opponent, the cpu, has the right."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from rlrun.compiler.jit import Array, Record, kernel
from rlrun.compiler.streams import uniform
from rlrun.config.types import Int, Real
from rlrun.games.boxes import centred
from rlrun.games.game import Game, Runner, View, state_type
from rlrun.games.screen import fill_disc, fill_rect
from rlrun.games.squash import squash

UP, DOWN = 0, 1
DRAG = 0.9  # the share of its speed that the player's paddle keeps each frame
COAST = DRAG / (1 - DRAG)  # so, left alone, it travels this many frames' worth of its speed
FORESEEN_BOUNCES = 4  # off the walls, by the features' forecast of the ball
BLACK, WHITE = 0x000000, 0xFFFFFF

Ratio = Annotated[Real, Field(ge=0.001, le=100)]  # a speed, in screen heights per second


@kernel
def _serve(s: Record, r: Record, rng: Record, direction: float) -> None:
    s.x, s.vx = r.width / 2, direction * r.ball_speed  # at whatever height the ball went out
    s.vy = uniform(rng, 0.0, 1.0) * r.ball_speed - r.ball_speed * 0.5


@kernel
def _crosses(s: Record, r: Record, face: float, paddle_y: float) -> bool:
    """Whether the ball's last move crossed a paddle's face, from either side."""
    along = (face - s.last_x) / (s.x - s.last_x)
    return 0 <= along <= 1 and abs(s.last_y + along * (s.y - s.last_y) - paddle_y) <= r.paddle_height / 2


@kernel
def _rebound(s: Record, r: Record, rng: Record, x: float, spin: float) -> None:
    s.x = x
    s.vx = -(s.vx + r.ball_speed * 0.05)  # so the player slows the ball, and the cpu speeds it up
    s.vy = s.vy + spin + (uniform(rng, 0.0, 1.0) * 0.001 - 0.0005)


@kernel
def _move_ball(s: Record, r: Record, rng: Record) -> None:
    s.x += s.vx * r.dt
    s.y += s.vy * r.dt
    if s.x <= r.player_x + r.paddle_width and _crosses(s, r, r.player_face, s.player_y):
        _rebound(s, r, rng, max(0.0, s.x) + r.radius, 2 * s.player_vel)
    if s.x >= r.cpu_x - r.paddle_width and _crosses(s, r, r.cpu_face, s.cpu_y):
        _rebound(s, r, rng, min(r.width, s.x) - r.radius, 0.0)
    if s.y - r.radius <= 0:
        s.y, s.vy = s.y + 1, s.vy * -0.99
    if s.y + r.radius >= r.height:
        s.y, s.vy = s.y - 1, s.vy * -0.99
    s.last_x, s.last_y = s.x, s.y


@kernel
def _move_paddles(s: Record, r: Record, action: int) -> None:
    half = r.paddle_height / 2
    s.player_vel = (s.player_vel + r.player_speed * ((action == DOWN) - (action == UP)) * r.dt) * DRAG
    s.player_y += s.player_vel
    if s.player_y - half <= 0:
        s.player_y, s.player_vel = half, 0.0
    if s.player_y + half >= r.height:
        s.player_y, s.player_vel = r.height - half, 0.0

    chasing = s.vx >= 0 and s.x >= r.width / 2
    goal, speed = (s.y, r.cpu_speed) if chasing else (r.height / 2, r.cpu_speed / 4)
    velocity = -speed if s.cpu_y > goal else speed
    s.cpu_y = min(max(s.cpu_y, half), r.height - half) + velocity * r.dt


@kernel
def _forecast(r: Record, y: float, vy: float, frames: float) -> tuple[float, float]:
    """The ball's y after that long between the walls, and whether it is then going down (1) or up (-1)."""
    move = vy * r.dt
    for _ in range(FORESEEN_BOUNCES):
        wall = r.height - r.radius if move > 0 else r.radius
        until_bounce = max(np.ceil((wall - y) / move), 1.0)
        if move == 0 or until_bounce >= frames:
            break
        y += until_bounce * move - np.sign(move)
        move, frames = move * -0.99, frames - until_bounce
    return min(max(y + frames * move, 0.0), r.height), np.sign(move)


@kernel
def _features(raw: Array, r: Record, out: Array) -> None:
    player_y, cpu_y, x, y, vx, vy = raw[0], raw[2], raw[3], raw[4], raw[5], np.float64(raw[6])
    vel = raw[1] / (r.player_speed * r.dt * COAST / 2)  # the walls keep it to about half its top speed
    half, court = r.height / 2, r.cpu_face - r.player_face
    # The ball's way to the player's face: by way of the cpu's, if it is going away.
    path = max(x - r.player_face if vx < 0 else r.cpu_face - x + court, 0.0)
    frames = path / (abs(vx) * r.dt)
    meeting_y, slope = _forecast(r, np.float64(y), vy, frames)
    coasted = raw[1] * COAST * (1 - np.exp(np.log(DRAG) * frames))

    out[0], out[1] = player_y / half - 1, vel
    out[2], out[3] = 2 * x / r.width - 1, (y - player_y) / half
    out[4], out[5] = np.sign(vx), vy / r.ball_speed
    out[6] = (y - cpu_y) / half
    out[7] = 1 - 2 * squash(path, court / 4)  # 1 as the ball arrives
    out[8] = (meeting_y - player_y) / half
    out[9] = squash(meeting_y - player_y, r.paddle_height / 2)  # within ±0.5 is a hit
    out[10] = squash(meeting_y - player_y - coasted, r.paddle_height / 2)  # if no key is pressed till then
    # Only a steep ball beats the cpu, and a hit steepens it if the paddle is moving the ball's way.
    out[11], out[12], out[13] = slope, slope * vel, 2 * abs(vy) / r.ball_speed - 1


@dataclass(frozen=True)
class Pong(Game):
    width: Annotated[Int, Field(ge=22, le=2048)] = 64  # any smaller, and the paddles have no width
    height: Annotated[Int, Field(ge=17, le=2048)] = 48  # or the ball no radius
    cpu_speed_ratio: Annotated[Real, Field(ge=0, le=100)] = 0.6
    players_speed_ratio: Ratio = 0.4
    ball_speed_ratio: Ratio = 0.75
    MAX_SCORE: Annotated[Int, Field(ge=1, le=10**9)] = 11

    actions = ("up", "down", "noop")
    figures: ClassVar = {"score": "lead", "points_won": "player_points", "points_lost": "cpu_points"}
    state = state_type(
        ("player_y", np.float64),
        ("player_vel", np.float64),  # pixels per frame
        ("cpu_y", np.float64),
        ("x", np.float64),  # the ball
        ("y", np.float64),
        ("vx", np.float64),  # pixels per second
        ("vy", np.float64),
        ("last_x", np.float64),  # where the ball's last move ended; a serve leaves this alone
        ("last_y", np.float64),
        ("player_points", np.int64),
        ("cpu_points", np.int64),
        ("lead", np.int64),  # player_points - cpu_points
    )

    def rules(self, runner: Runner) -> dict[str, Any]:
        paddle_width, margin = round(0.023 * self.width), round(0.0625 * self.width)
        return super().rules(runner) | {
            "dt": 1000 / runner.fps / 1000,
            "radius": round(0.03 * self.height),
            "paddle_width": paddle_width,
            "paddle_height": round(0.15 * self.height),
            "player_x": margin,
            "cpu_x": self.width - margin,
            "player_face": margin + paddle_width / 2,
            "cpu_face": self.width - margin - paddle_width / 2,
            "ball_speed": float(self.ball_speed_ratio * self.height),
            "player_speed": float(self.players_speed_ratio * self.height),
            "cpu_speed": float(self.cpu_speed_ratio * self.height),
            "winning_points": self.MAX_SCORE,
        }

    @staticmethod
    @kernel
    def start(s: Record, r: Record, rng: Record, first: bool) -> None:
        s.player_y = s.cpu_y = s.y = s.last_y = r.height / 2
        s.x = s.last_x = r.width / 2
        s.player_vel = 0.0
        s.player_points = s.cpu_points = s.lead = 0
        if first:
            s.vx, s.vy = r.ball_speed, -r.ball_speed
        else:
            _serve(s, r, rng, 1.0 if uniform(rng, 0.0, 1.0) > 0.5 else -1.0)

    @staticmethod
    @kernel
    def frame(s: Record, r: Record, rng: Record, action: int) -> None:
        s.score += r.tick
        _move_ball(s, r, rng)
        if 0 < s.x < r.width:
            _move_paddles(s, r, action)
            return

        won = s.x >= r.width
        s.score += r.positive if won else r.negative
        s.player_points += won
        s.cpu_points += not won
        s.lead = s.player_points - s.cpu_points
        _serve(s, r, rng, 1.0 if won else -1.0)
        if (s.player_points if won else s.cpu_points) == r.winning_points:
            s.over = True
            s.score += r.win if won else r.loss

    def raw_size(self) -> int:
        return 7

    @staticmethod
    @kernel
    def observe(s: Record, r: Record, raw: Array) -> None:
        raw[0], raw[1], raw[2] = s.player_y, s.player_vel, s.cpu_y
        raw[3], raw[4], raw[5], raw[6] = s.x, s.y, s.vx, s.vy

    def views(self) -> dict[str, View]:
        return {"features": View(14, _features)}

    @staticmethod
    @kernel
    def draw(s: Record, r: Record, art: tuple[Array, ...], canvas: Array) -> None:
        canvas.fill(BLACK)
        fill_rect(canvas, *centred(r.player_x, s.player_y, r.paddle_width, r.paddle_height), WHITE)
        fill_rect(canvas, *centred(r.cpu_x, s.cpu_y, r.paddle_width, r.paddle_height), WHITE)
        fill_disc(canvas, int(s.last_x) - r.radius, int(s.last_y) - r.radius, r.radius, WHITE)
