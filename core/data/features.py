"""What an encoder makes of a photo, and its cache on disk.

The cache holds an encoder's raw output, one small file per photo or text, named by content. So
an interrupted `prepare` loses nothing, and training reads only the batch that it needs.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from core.storage import read_tensors, write_tensors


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


class FeatureCache:
    def __init__(self, root: Path, encoder: str) -> None:
        self.encoder = encoder
        self.folder = root / re.sub(r"[^\w.-]+", "_", encoder)[-120:]

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def __getitem__(self, key: str) -> Features:
        tensors, notes = read_tensors(self._path(key), "features")
        return Features(notes["encoder"], **tensors)

    def __setitem__(self, key: str, features: Features) -> None:
        tensors = {"overall": features.overall, "regions": features.regions}
        if features.boxes is not None:
            tensors["boxes"] = features.boxes
        write_tensors(self._path(key), "features", tensors, {"encoder": features.encoder})
