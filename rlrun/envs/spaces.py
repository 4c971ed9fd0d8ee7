"""A task's spaces as agents see them. Environments, configs and checkpoints all hold this one value."""

from dataclasses import dataclass
from typing import Any, Self

from gymnasium.spaces import Box, Discrete, Space

from rlrun.envs.convert.codec import decoded, encoded
from rlrun.envs.convert.converter import Converter
from rlrun.envs.layout import ActionParts, Layout
from rlrun.envs.multiagent import Values


@dataclass(frozen=True)
class Spaces:
    obs: Box  # an observation as one array
    actions: Box | Discrete
    layout: Layout  # how a batch of observations is laid out in arrays
    converter: Converter | None = None  # to an outside environment's own spaces. Our games need none.

    @classmethod
    def of(cls, obs: Box, actions: Box | Discrete, converter: Converter | None = None) -> Self:
        """Builds the spaces and their layout. `obs` may be a stack of the frames that the converter gives."""
        if converter is None or converter.is_team:
            return cls(obs, actions, Layout.of(obs), converter)
        frame, layout = converter.obs_space, converter.layout
        if obs.shape != frame.shape:  # if a frame has its space's default layout, so does the stack
            layout = Layout.of(obs) if layout == Layout.of(frame) else layout.stacked(obs.shape[0])
        return cls(obs, actions, layout, converter)

    @classmethod
    def through(cls, converter: Converter) -> Self:
        return cls.of(converter.obs_space, converter.action_space, converter)

    def with_obs(self, obs: Box) -> Self:
        return self.of(obs, self.actions, self.converter)

    @property
    def one_player(self) -> Converter | None:
        """The converter, or None for a team, whose stored policies take rows as agents do."""
        return None if self.layout.players else self.converter

    @property
    def unscaled_actions(self) -> Box | Discrete:
        """The action space in the environment's units."""
        return self.converter.unscaled_action_space if self.converter else self.actions

    def in_env_units(self, actions: Values) -> Values:
        """Rescales a batch of an agent's actions to members of `unscaled_actions`."""
        return self.converter.in_env_units(actions) if self.converter else actions

    def by_leaf(self, actions: Values) -> dict[str, Values]:
        """Converts an agent's actions to the environment's, with an array for each of `action_leaves`."""
        return self.converter.by_leaf(actions) if self.converter else {"": actions}

    @property
    def action_leaves(self) -> list[Space[Any]]:
        return self.converter.action_leaves if self.converter else [self.actions]

    def stored(self) -> dict[str, Any]:
        converter = self.converter and self.converter.stored()
        return {"obs": encoded(self.obs), "actions": encoded(self.actions), "converter": converter}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        converter = stored["converter"] and Converter.from_stored(stored["converter"])
        return cls.of(decoded(stored["obs"]), decoded(stored["actions"]), converter)


class HasSpaces:
    """Gives the parts of `spaces` the names that agents know them by."""

    spaces: Spaces

    @property
    def obs_space(self) -> Box:
        return self.spaces.obs

    @property
    def action_space(self) -> Box | Discrete:
        return self.spaces.actions

    @property
    def layout(self) -> Layout:
        return self.spaces.layout


def described(layout: Layout, actions: Box | Discrete) -> str:
    """Describes a task's spaces for a message. The same weights fit any two tasks with one description."""
    if isinstance(actions, ActionParts):
        count = f"{list(actions.choices)} choices in {actions.shape[0]} parts as"
    else:
        count = f"{actions.n} discrete" if isinstance(actions, Discrete) else f"{actions.shape[0]} continuous"
    if layout.sets:  # the weights do not depend on the number of slots
        parts = [
            f"a set with {part.shape[1] - 1} numbers a thing" if part.is_set else f"shape {part.shape}"
            for part in layout.parts.values()
        ]
        frames = f" in stacks of {layout.frames[0]}" if layout.frames else ""
        return f"observations of {' and '.join(parts)}{frames}, and {count} actions"
    return f"observations of shape {layout.flat_shape} and {count} actions"
