"""A user's own game for the original PLE package."""

import pygame
from ple.games.base import PyGameWrapper


class Lamp(PyGameWrapper):
    """Ten times, press the key on the side where the lamp is lit."""

    def __init__(self, width=40, height=36):
        super().__init__(width, height, actions={"left": pygame.K_a, "right": pygame.K_d})

    def init(self):
        self.score, self.turns, self.side = 0.0, 10, self.rng.randint(2)

    def getScore(self):
        return self.score

    def game_over(self):
        return self.turns == 0

    def getGameState(self):
        return {"turns": self.turns / 10, "lamp": {"sides": [1 - self.side, self.side]}}

    def step(self, dt):
        for event in pygame.event.get(pygame.KEYDOWN):
            right = event.key == self.actions["right"]
            self.score += self.rewards["positive" if right == self.side else "negative"]
        self.turns, self.side = self.turns - 1, self.rng.randint(2)
        screen = pygame.display.get_surface()
        screen.fill((0, 0, 60))
        screen.fill((255, 200, 0), (self.side * self.width // 2, 0, self.width // 2, self.height))


class Blind(Lamp):
    def getGameState(self):
        return None


class Sized(Blind):
    def __init__(self, sides: tuple[int, int], margin):
        assert isinstance(sides, tuple)
        super().__init__(sides[0], sides[1] + margin.top)


class Wordy(Lamp):
    def getGameState(self):
        return {"side": "left"}


class Busy(Lamp):
    def __init__(self):
        super().__init__()
        self.actions = {letter: ord(letter) for letter in "abcdef"}
