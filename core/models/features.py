"""What an encoder makes of a photo."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Features:
    """Half-precision CPU tensors, so that cached and fresh features give the same paragraph."""

    encoder: str
    overall: Tensor  # (D,)
    regions: Tensor  # (K, D); K is 0 for a text
    boxes: Tensor | None = None  # (K, 4): left, top, right, bottom, as shares of the photo

    @classmethod
    def of(
        cls, encoder: str, overall: Tensor, regions: Tensor, boxes: Tensor | None = None
    ) -> Features:
        return cls(encoder, overall.half().cpu(), regions.half().cpu(), boxes)

    @property
    def is_text(self) -> bool:
        return len(self.regions) == 0
