"""Turns a person's keys into a game's actions, one for each step."""

import math
from collections import deque
from collections.abc import Iterable, Sequence

import pygame

UP, DOWN = (pygame.K_UP, pygame.K_w), (pygame.K_DOWN, pygame.K_s)
KEYS = {
    "up": UP,
    "forward": UP,
    "down": DOWN,
    "backward": DOWN,
    "left": (pygame.K_LEFT, pygame.K_a),
    "right": (pygame.K_RIGHT, pygame.K_d),
    "jump": (pygame.K_SPACE,),
}
SPARE_KEYS = (pygame.K_SPACE, *range(pygame.K_1, pygame.K_9 + 1))  # for actions with other names

# A held key acts on every step, except in these games, where it acts once in this many steps.
REPEAT = {
    "flappybird": math.inf,  # a flap right after a flap cancels it
    "snake": math.inf,  # a key sets the heading, which stays
    "bulldozer": math.inf,  # a key is one move
    "raycastmaze": 5,  # a step is two thirds of a cell, or 25 degrees
}


class Keyboard:
    def __init__(self, action_names: Sequence[str], game: str) -> None:
        self.names, self.noop = action_names, [*action_names, "noop"].index("noop")
        self.repeat = REPEAT.get(game.rpartition(".")[2].lower(), 1)
        self.actions: dict[int, int] = {}  # by key
        named = [(action, name.lower()) for action, name in enumerate(action_names) if name != "noop"]
        for action, name in sorted(named, key=lambda pair: pair[1] not in KEYS):
            usual = [key for key in KEYS.get(name, ()) if key not in self.actions]
            spare = [key for key in SPARE_KEYS if key not in self.actions]
            self.actions |= dict.fromkeys(usual or spare[:1], action)
        if len(named) == 1:
            self.actions[pygame.K_SPACE] = named[0][0]
        self.taps: deque[int] = deque(maxlen=3)  # so that a tap between two steps is not lost
        self.held: deque[int] = deque()
        self.idle_steps = 0

    def hint(self) -> str:
        keys: dict[str, list[str]] = {}
        for key, action in self.actions.items():
            keys.setdefault(self.names[action], []).append(pygame.key.name(key).capitalize())
        return "   ".join(f"{'/'.join(names)}: {action}" for action, names in keys.items())

    def take(self, events: Iterable[pygame.event.Event]) -> None:
        for event in (event for event in events if event.type != pygame.MOUSEBUTTONDOWN):
            if event.key in self.held:
                self.held.remove(event.key)
            if event.type == pygame.KEYDOWN and event.key in self.actions:
                self.taps.append(event.key)
                # A held jump key would alternate with the running keys.
                if self.names[self.actions[event.key]] != "jump":
                    self.held.append(event.key)

    def action(self) -> int:
        self.idle_steps += 1
        if self.taps:
            key = self.taps.popleft()
        elif self.held and self.idle_steps >= self.repeat:
            key = self.held[0]
            self.held.rotate(-1)  # keys held together take turns, which makes a diagonal
        else:
            return self.noop
        self.idle_steps = 0
        return self.actions[key]
