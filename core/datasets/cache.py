"""Features on disk.

The cache holds an encoder's raw output, one small file per photo or text, named by content. So
an interrupted `prepare` loses nothing, and training reads only the batch that it needs.
"""

from __future__ import annotations

import re
from pathlib import Path

from core.models.features import Features
from core.support.storage import is_whole, read_tensors, write_tensors


class FeatureCache:
    def __init__(self, root: Path, encoder: str) -> None:
        self.encoder = encoder
        self.folder = root / re.sub(r"[^\w.-]+", "_", encoder)[-120:]

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def __contains__(self, key: str) -> bool:
        """A file that a full disk or a broken copy cut short counts as missing."""
        return is_whole(self._path(key))

    def __getitem__(self, key: str) -> Features:
        tensors, notes = read_tensors(self._path(key), "features")
        return Features(notes["encoder"], **tensors)

    def __setitem__(self, key: str, features: Features) -> None:
        tensors = {"overall": features.overall, "regions": features.regions}
        if features.boxes is not None:
            tensors["boxes"] = features.boxes
        write_tensors(self._path(key), "features", tensors, {"encoder": features.encoder})
