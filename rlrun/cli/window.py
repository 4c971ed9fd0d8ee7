"""The pygame window of `rlrun play`: a game's screen over two lines of text, at the game's own pace."""

import contextlib
import os
import sys
import time

import pygame

from rlrun.compiler.jit import Array
from rlrun.envs.ple.original import start_video
from rlrun.errors import UserError

LONGEST_SIDE = 640  # a small screen is scaled toward this by a whole number, which keeps it crisp
NARROWEST = 560  # the least window width, which leaves room for the text
BAR_HEIGHT, MARGIN = 52, 8
BACKGROUND, BRIGHT, DIM = (40, 42, 50), (255, 255, 255), (170, 175, 190)


class Closed(Exception):
    """The user has quit, or the time is up."""


def open_display() -> None:
    """Opens the display, or raises if there is none. SDL would otherwise fall back on an invisible one."""
    pygame.display.quit()  # an environment may have started a headless one
    asked_for = os.environ.get("SDL_VIDEODRIVER")
    with contextlib.suppress(pygame.error):
        if sys.platform == "linux" and not asked_for and not os.environ.get("WAYLAND_DISPLAY"):
            start_video("x11")  # SDL would try Wayland too, which prints a complaint of its own
        else:
            pygame.display.init()
        if asked_for or pygame.display.get_driver() not in ("offscreen", "dummy"):
            return
    pygame.display.quit()
    raise UserError(
        "play needs a display, and none can be opened here. "
        "To record a video instead, use `rlrun eval RUN --video FILE`."
    )


class Window:
    def __init__(self, title: str, hint: str, frame: Array, scale: int | None, seconds: float | None) -> None:
        open_display()  # reopened, or this window would take the position of a PLE game's hidden one
        height, width = frame.shape[:2]
        desktop_width, desktop_height = pygame.display.get_desktop_sizes()[0]
        fits = min(desktop_width // width, (desktop_height - 2 * BAR_HEIGHT) // height)
        scale = scale or max(min(LONGEST_SIDE // max(width, height), fits), 1)
        pygame.font.init()
        self.font = pygame.font.Font(None, 22)
        self.hint = self.font.render(f"{hint}   P: pause   Esc: quit".strip(), True, DIM)
        window_width = max(width * scale, NARROWEST, self.hint.get_width() + 2 * MARGIN)
        self.image = pygame.Rect((window_width - width * scale) // 2, 0, width * scale, height * scale)
        pygame.display.set_caption(title)
        try:
            self.surface = pygame.display.set_mode((window_width, self.image.height + BAR_HEIGHT))
        except pygame.error as error:
            raise UserError(f"A window at --scale {scale} cannot be opened ({error}).") from None
        self.frame, self.status = frame, ""
        self.due = time.monotonic()
        self.deadline = self.due + seconds if seconds else float("inf")

    def show(self, frame: Array, status: str) -> None:
        self.frame, self.status = frame, status
        self._paint(status)

    def wait(self, seconds: float) -> list[pygame.event.Event]:
        """Waits until `seconds` after the last wait ended, or longer if paused, and returns the key events.

        Clicks on the frame are returned too, each with its `pos` in the frame's own pixels.
        """
        self.due = max(self.due + seconds, time.monotonic())
        events, paused = [], False
        while True:
            for event in pygame.event.get():
                key = event.key if event.type == pygame.KEYDOWN else None
                if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                    raise Closed
                if key == pygame.K_p:
                    paused = not paused
                elif event.type == pygame.KEYUP or (key is not None and not paused):
                    events.append(event)
                elif (
                    event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT and not paused
                ):
                    events += self._on_frame(*event.pos)
                if key == pygame.K_p or event.type == pygame.WINDOWEXPOSED:
                    self._paint(self.status + "   Paused" * paused)
            if (now := time.monotonic()) >= self.deadline:
                raise Closed
            if paused:
                self.due = now + 0.02
            if now >= self.due:
                return events
            time.sleep(min(self.due - now, 0.02))

    def _on_frame(self, x: int, y: int) -> list[pygame.event.Event]:
        scale = self.image.height // len(self.frame)
        click = pygame.event.Event(pygame.MOUSEBUTTONDOWN, pos=((x - self.image.left) // scale, y // scale))
        return [click] if self.image.collidepoint(x, y) else []

    def _paint(self, status: str) -> None:
        self.surface.fill(BACKGROUND)
        image = pygame.surfarray.make_surface(self.frame.swapaxes(0, 1))
        self.surface.blit(pygame.transform.scale(image, self.image.size), self.image)
        self.surface.blit(self.font.render(status, True, BRIGHT), (MARGIN, self.image.bottom + MARGIN))
        self.surface.blit(self.hint, (MARGIN, self.image.bottom + MARGIN + 22))
        pygame.display.flip()
