"""Finding the photo that a row of a data set names."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from core.formats.ids import as_name, canonical_id, coco_number, photo_path
from core.formats.splits import split_of_folders
from core.formats.tables import Row


class Finder:
    """By its path, else by its name anywhere below the folders, of which an earlier one wins."""

    def __init__(self, photos: Mapping[Path, Sequence[Path]], homes: Collection[Path]) -> None:
        """`photos` lists each folder's; `homes` are the folders that hold a caption file."""
        self._folders, self._homes = list(photos), set(homes)
        self._by_stem: dict[str, list[Path]] = {}
        for own in reversed(list(photos.values())):
            found = defaultdict(list)
            for photo in own:
                found[canonical_id(photo.name).casefold()].append(photo)
            self._by_stem |= found

    def find(self, row: Row, home: Path, end: str, split: str) -> list[Path]:
        """One photo, none, or all that fit equally. `end` tells the file from its namesakes."""
        name = row.file.replace("\\", "/")
        for folder in (home, *self._folders) if name else ():
            if os.path.isfile(folder / name):
                return [Path(os.path.normpath(folder / name))]
        written = PurePosixPath(name)
        stem = canonical_id(written.name)
        other = coco_number(stem) if photo_path(name) else row.id  # an id may be a mere counter
        matches = self._by_stem.get(stem.casefold()) or self._by_stem.get(other.casefold(), [])
        if photo_path(end):
            matches = [path for path in matches if as_name(path.as_posix()).endswith(f"/{end}")]
        matches = [path for path in matches if not self._is_anothers(path, home)]
        if len(matches) < 2:
            return matches

        def rank(path: Path) -> tuple[int, ...]:
            folders = zip(path.parts[-2::-1], written.parts[-2::-1], strict=False)
            return (
                sum(1 for _ in takewhile(lambda both: both[0] == both[1], folders)),
                as_name(path.name) == written.name,
                canonical_id(path.name) in (stem, other),
                path.is_relative_to(home),
                bool(split) and self.split_of(path) == split,
            )

        best = max(map(rank, matches))
        return [path for path in matches if rank(path) == best]

    def _is_anothers(self, photo: Path, home: Path) -> bool:
        """A photo that is missing from `test/` is not the one of that name in `train/`."""
        return len(self._homes) > 1 and any(
            not (home.is_relative_to(folder) or folder.is_relative_to(home))
            for folder in self._homes.intersection(photo.parents)
        )

    def split_of(self, photo: Path) -> str:
        """By its folders. One that the user named counts only beside another, as train and test."""
        for index, folder in enumerate(self._folders):
            if photo.is_relative_to(folder):
                named = [folder.name] * (index > 0 and len(self._folders) > 2)
                return split_of_folders([*named, *photo.parent.relative_to(folder).parts])
        return ""
