"""How an outside environment's spaces are converted for an agent. A checkpoint keeps this."""

from dataclasses import dataclass
from typing import Any, Self

from gymnasium.spaces import Space

from rlrun.envs.base import Envs
from rlrun.envs.exact import Model
from rlrun.envs.gym.actions import Actions
from rlrun.envs.gym.masks import MASK, MaskSource
from rlrun.envs.gym.observations import Observations
from rlrun.envs.gym.spaces import decoded, encoded
from rlrun.envs.layout import Part


@dataclass(frozen=True)
class Interface:
    observations: Observations
    actions: Actions
    mask_source: MaskSource | None = None
    mask_optional: bool = False  # whether the environment gives none at some steps
    ignores_masks: bool = False  # otherwise a mask that has no `mask_source` stops the run

    @property
    def sees_flags(self) -> bool:
        """Whether a part of the observation that the agent sees is the mask, with a flag for each option."""
        size = self.observations.layout.sizes().get(MASK)
        return self.mask_source == "observation" and size == sum(self.actions.choices)

    @classmethod
    def plain(cls, observation_space: Space[Any], action_space: Space[Any]) -> Self:
        """One array in, one choice or one row of numbers out, and no mask."""
        return cls(Observations(observation_space), Actions(action_space))

    def stored(self) -> dict[str, Any]:
        observations, parts = self.observations, self.observations.parts
        return {
            "observation_space": encoded(observations.outside),
            "parts": parts and {name: tuple(part) for name, part in parts.items()},
            "flatten": observations.flatten,
            "mask": observations.layout.mask,
            "action_space": encoded(self.actions.outside),
            "mode": self.actions.mode,
            "mask_source": self.mask_source,
            "mask_optional": self.mask_optional,
            "ignores_masks": self.ignores_masks,
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        parts = stored["parts"] and {name: Part(*part) for name, part in stored["parts"].items()}
        observations = Observations(
            decoded(stored["observation_space"]), parts, stored["flatten"], stored["mask"]
        )
        masks = stored["mask_source"], stored["mask_optional"], stored["ignores_masks"]
        return cls(observations, Actions(decoded(stored["action_space"]), stored["mode"]), *masks)


class OutsideEnvs(Envs):
    """Environments whose spaces are converted. By itself this class only describes them."""

    interface: Interface

    def __init__(self, interface: Interface, count: int, model: Model | None = None) -> None:
        self.interface, self.count, self._model = interface, count, model
        self.obs_space, self.action_space = interface.observations.space, interface.actions.space
        self.layout = interface.observations.layout

    def model(self) -> Model | None:
        return self._model
