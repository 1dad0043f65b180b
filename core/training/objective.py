"""What the loop needs of a task."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor, nn

from core.models.base import Model


@dataclass(frozen=True)
class RunPosition:
    """Where a run stands. All randomness derives from it, so a resumed run repeats exactly."""

    seed: int
    epoch: int
    progress: float  # 0 to 1

    def seed_of(self, example: int, *more: int) -> tuple[int, ...]:
        return (self.seed, self.epoch, example, *more)


@dataclass(frozen=True)
class Validation:
    merit: float  # the best checkpoint has the most
    figures: dict[str, float]
    samples: list[dict[str, str]] = field(default_factory=list)


class Objective(nn.Module, ABC):
    model: Model
    lengths: Sequence[int]  # one for each example; examples of like length share a batch
    mixed_precision: ClassVar[bool] = True

    @abstractmethod
    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        """The loss and other figures, each summed over the examples."""

    @abstractmethod
    def validate(self) -> Validation | None:
        """None if the data set has nothing to validate on."""
