"""One game on a table, for hand-worked tests: place things through `state`, then press keys."""

import numpy as np

from rlrun.envs.builtin.batch import Batch
from rlrun.games.game import Runner
from rlrun.games.screen import Screen


class Table:
    def __init__(self, game, seed=0, **runner):
        self.game = game
        self.batch = Batch(game, Runner(**runner), 1)
        self.batch.seed([seed])
        self.state = self.batch.states[0]
        self.chosen = np.ones(1, bool)

    def place(self, **fields):
        for name, value in fields.items():
            self.state[name] = value
        return self

    def press(self, action="noop", presses=1, frames=1):
        """Returns the reward."""
        actions = np.array([self.game.actions.index(action)])
        return self.batch.press(self.chosen, actions, presses, frames)[0][0]

    def restart(self):
        self.batch.restart(self.chosen)

    def observe(self, name="state"):
        size = self.game.raw_size() if name == "state" else self.game.views()[name].size
        out = np.full((1, size), np.nan, np.float32)
        self.batch.observer(name, Screen())(self.chosen, out)
        return out[0]

    def render(self):
        return self.batch.render(0)
