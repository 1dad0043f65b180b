"""What a data set's folder holds: caption files, or sidecars; and lists of each split's images."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from core.formats.columns import Columns
from core.formats.ids import canonical_id
from core.formats.layouts import STANFORD
from core.formats.photos import is_litter
from core.formats.sidecars import sidecar_captions, sidecar_files, strays
from core.formats.split_lists import SplitLists, start_of
from core.formats.tables import JSON_SUFFIXES, NotCaptions, Row, Table, read_table, read_text
from core.support.errors import ParacapError

_TABLES = (".csv", ".tsv", *JSON_SUFFIXES)
_TEXTS = (".txt", ".token", ".lst")
# Files that come with COCO's and Flickr8k's captions, and are large or look like captions.
_COMPANIONS = re.compile(r"^(instances|person_keypoints|image_info|stuff|panoptic)_|\.lemma\.")


@dataclass
class Contents:
    lists: SplitLists
    tables: dict[Path, Table] = field(default_factory=dict)  # the sidecars' is under the folder
    skipped: list[tuple[str, str]] = field(default_factory=list)


def file_contents(path: Path, columns: Columns) -> Contents:
    contents = Contents(SplitLists(columns), {path: read_table(path, columns=columns)})
    contents.lists.take(other for other in _files(path.parent, "*") if other != path)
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
    files = [path for path in files if path not in beside and not _is_paracaps(path)]
    contents = Contents(SplitLists(columns))
    unlisted = contents.lists.take(files)
    tables = [path for path in unlisted if path.suffix.lower() in _TABLES]
    if columns or 2 * described < max(len(photos), 1):
        for path in unlisted:
            # Beside sidecars, a broken JSON file is likelier a trainer's settings than captions.
            with suppress(ParacapError if described and path.suffix == ".json" else NotCaptions):
                contents.tables[path] = read_table(path, columns=columns)
    if contents.tables:
        others = [path.relative_to(folder) for path in tables if path not in contents.tables]
        contents.skipped += [(path.as_posix(), "not a caption file") for path in others]
        return contents

    stems, loose = {canonical_id(photo.name) for photo in (*photos, *elsewhere)}, strays(unlisted)
    if described or any(canonical_id(path.stem) in stems for path in loose):
        contents.tables[folder] = _sidecar_table(folder, sidecars, loose)
        for path in [path for path in tables if path.stem == "metadata"]:
            with suppress(ParacapError):  # its captions give way, but not its splits
                contents.lists.add((row.file or row.id, row.split) for row in read_table(path).rows)
        return contents

    for path in [*tables, *(path for path in files if path.suffix.lower() == ".csv"), *loose][:1]:
        read_table(path, columns=columns)  # its refusal names its columns
    raise ParacapError(
        f"{folder}: holds no caption file (CSV, JSON), and no photos with .txt or .caption files"
    )


def _is_paracaps(path: Path) -> bool:
    """A prepared data set may lie inside its source."""
    is_json = path.suffix in JSON_SUFFIXES
    return is_json and bool(re.match(rb'\{\s*"format": "paracap-', start_of(path)))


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
