"""What a data set's folder holds: caption files, or sidecars; and lists of each split's images."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.formats.columns import Columns
from core.formats.ids import canonical_id, photo_path
from core.formats.layouts import STANFORD
from core.formats.photos import is_litter
from core.formats.records import json_content
from core.formats.sidecars import sidecar_captions, sidecar_files, strays
from core.formats.splits import split_in
from core.formats.tables import JSON_SUFFIXES, NotCaptions, Row, Table, read_table, read_text
from core.support.errors import ParacapError

_TABLES = (".csv", ".tsv", *JSON_SUFFIXES)
_TEXTS = (".txt", ".token", ".lst")
# Files that come with COCO's and Flickr8k's captions, and are large or look like captions.
_COMPANIONS = re.compile(r"^(instances|person_keypoints|image_info|stuff|panoptic)_|\.lemma\.")


@dataclass
class Contents:
    tables: dict[Path, Table] = field(default_factory=dict)  # the sidecars' is under the folder
    lists: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # splits by id
    skipped: list[tuple[str, str]] = field(default_factory=list)

    def listed(self, row: Row) -> set[str]:
        """The splits whose lists name the row's image."""
        if not self.lists:
            return set()
        return self.lists.get(canonical_id(row.file)) or self.lists.get(row.id, set())

    def add_lists(self, files: Iterable[Path]) -> list[Path]:
        """Take those like `train_split.json` and `Flickr_8k.testImages.txt`; return the others."""
        others = []
        for path in files:
            if (split := split_in(path.stem)) and (names := _names_in(path)) is not None:
                for name in names:
                    self.lists[canonical_id(name)].add(split)
            else:
                others.append(path)
        return others


def _names_in(path: Path) -> list[str] | None:
    """None unless the file is a list of ids or file names."""
    with suppress(NotCaptions):
        if path.suffix.lower() in (".csv", *_TEXTS):
            lines = [line.strip(' "') for line in read_text(path).splitlines() if line.strip()]
            return lines if all(map(_is_one_name, lines)) else None
        if path.suffix.lower() == ".json" and b"{" not in _start_of(path):
            try:
                return [str(name) for name in json_content(read_text(path))]
            except (ValueError, TypeError, RecursionError) as error:
                raise ParacapError(f"{path}: not a JSON list of image ids") from error
    return None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1000)


def _is_one_name(line: str) -> bool:
    return not re.search(r"[,;|\t]" if photo_path(line) else r"[,;|\s]", line)


def file_contents(path: Path, columns: Columns) -> Contents:
    contents = Contents({path: read_table(path, columns=columns)})
    contents.add_lists(other for other in _files(path.parent, "*") if other != path)
    return contents


def _files(folder: Path, pattern: str) -> list[Path]:
    return [
        path
        for path in sorted(folder.glob(pattern))
        if path.suffix.lower() in (*_TABLES, *_TEXTS, ".caption")
        and not (is_litter(path.relative_to(folder)) or _COMPANIONS.search(path.name))
        and path.is_file()
    ]


def folder_contents(
    folder: Path, photos: Sequence[Path], elsewhere: Sequence[Path], columns: Columns
) -> Contents:
    """Sidecars if most photos have one; else every caption file; else the few sidecars."""
    files = _files(folder, "**/*")
    if stanford := [path for path in files if path.name == STANFORD]:
        return file_contents(stanford[0], columns)
    sidecars = {photo: sidecar_files(photo) for photo in photos}
    described = sum(map(bool, sidecars.values()))
    beside = {path for own in sidecars.values() for path in own}
    contents, refusals = Contents(), list[tuple[Path, ParacapError]]()
    files = contents.add_lists(path for path in files if path not in beside)
    for path in files if columns or not described or 2 * described < len(photos) else ():
        try:
            contents.tables[path] = _caption_table(path, columns)
        except ParacapError as error:
            if not (isinstance(error, NotCaptions) or (described and path.suffix == ".json")):
                raise
            refusals.append((path, error))
    unread = [(path, error) for path, error in refusals if path.suffix.lower() in _TABLES]
    if contents.tables:
        contents.skipped += [
            (path.relative_to(folder).as_posix(), "not a caption file")
            for path, error in unread
            if not isinstance(error, _Stored)
        ]
        return contents
    stems, loose = {canonical_id(photo.name) for photo in (*photos, *elsewhere)}, strays(files)
    if described or any(canonical_id(path.stem) in stems for path in loose):
        contents.tables[folder] = _sidecar_table(folder, sidecars, loose)
        return contents
    for _, error in unread or [one for one in refusals if one[0] in loose][:1]:
        if not isinstance(error, _Stored):
            raise error
    raise ParacapError(
        f"{folder}: holds no caption file (CSV, JSON), and no photos with .txt or .caption files"
    )


class _Stored(NotCaptions):
    """One of paracap's own files, as when the prepared data set lies inside its source."""


def _caption_table(path: Path, columns: Columns) -> Table:
    if re.match(rb'\{\s*"format": "paracap-', _start_of(path)):
        raise _Stored(f"{path}: not a caption file")
    return read_table(path, columns=columns)


def _sidecar_table(folder: Path, sidecars: dict[Path, list[Path]], loose: list[Path]) -> Table:
    """A loose file describes the photo of its stem in another folder, if that has no sidecar."""
    owners: dict[Path, list[Path]] = defaultdict(list)
    described = {canonical_id(photo.name) for photo, own in sidecars.items() if own}
    elsewhere = {canonical_id(path.stem) for path in loose} - described
    rows, skipped = [], []
    for photo, own in sidecars.items():
        if own:
            owners[own[0]].append(photo)
        elif canonical_id(photo.name) not in elsewhere:
            skipped.append((photo.relative_to(folder).as_posix(), "no .txt file"))
    for path in loose:
        if canonical_id(path.stem) in described:
            skipped.append((path.relative_to(folder).as_posix(), "no photo beside it"))
        else:
            owners[path].append(path.with_suffix(""))
    for sidecar, photos in owners.items():
        names = [photo.relative_to(folder).as_posix() for photo in photos]
        if len(names) > 1:
            skipped += [(name, f"shares {sidecar.name} with another photo") for name in names]
            continue
        try:
            captions = sidecar_captions(read_text(sidecar))
        except ParacapError as error:
            skipped.append((names[0], str(error)))
            continue
        if photos[0] not in sidecars and not any(map(str.isalpha, "".join(captions))):
            continue  # a detector's boxes
        rows += [Row(canonical_id(photos[0].name), caption, names[0]) for caption in captions]
    suffixes = " and ".join(sorted({sidecar.suffix.lower() for sidecar in owners}))
    return Table(str(folder), f"photos with {suffixes} files", rows, skipped)
