"""A data set as people have it: one entry for each image, with its captions, photo and split."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from core.formats.columns import Columns
from core.formats.contents import Contents, file_contents, folder_contents
from core.formats.finder import Finder
from core.formats.ids import canonical_id, distinct_ids
from core.formats.layouts import BY_IMAGE
from core.formats.photos import photos_in
from core.formats.splits import split_in, split_of_folders, splits_of_photos
from core.formats.tables import KNOWN_COLUMNS, Row, Table, check_columns
from core.formats.text import clean, is_word
from core.support.errors import ParacapError


@dataclass(frozen=True)
class Entry:
    id: str
    paragraphs: tuple[str, ...]
    photo: Path | None
    split: str = ""
    file: str = ""  # as the source names it
    url: str = ""


@dataclass
class Source:
    layout: str  # the files, layouts and columns that were read, for people
    entries: list[Entry] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # what, and why
    files: list[Path] = field(default_factory=list)  # the caption files


class _Caption(NamedTuple):
    row: Row
    table: str
    photos: list[Path]  # all that fit
    splits: frozenset[str]  # all that are stated


def read_source(
    path: Path, photo_folders: Sequence[Path] = (), columns: Columns = KNOWN_COLUMNS
) -> Source:
    """Photos are looked for below the source's folder, and then in `photo_folders`."""
    for place in (path, *photo_folders):
        if not place.exists():
            raise ParacapError(f"{place}: no such file or folder")
    root = (path if path.is_dir() else path.parent).resolve()
    photos = {folder: photos_in(folder) for folder in (root, *map(Path.resolve, photo_folders))}
    if path.is_dir():
        own, *others = photos.values()
        contents = folder_contents(root, own, [p for more in others for p in more], columns)
    else:
        contents = file_contents(root / path.name, columns)
    check_columns(columns, list(contents.tables.values()))
    finder = Finder(photos, {file.parent for file in contents.tables if file != root})

    source, captions = Source("", [], contents.skipped, list(contents.tables)), []
    readings: dict[str, list[str]] = defaultdict(list)
    for file, table in contents.tables.items():
        found = list(_captions(table, file, root, contents, finder))
        name = file.relative_to(root).as_posix()
        is_settings = table.layout == BY_IMAGE and not any(c.photos or c.splits for c in found)
        if is_settings and len(contents.tables) > 1:
            source.skipped.append((name, "not a caption file"))
            continue
        readings[table.reading] += [name] * (file != root)
        captions += found
        source.skipped += table.skipped
    source.layout = "; ".join(
        reading + f" from {', '.join(names[:5])}{', …' * (len(names) > 5)}" * bool(names)
        for reading, names in readings.items()
    )
    _gather(source, captions, contents, path)
    return source


def _captions(
    table: Table, file: Path, root: Path, contents: Contents, finder: Finder
) -> Iterator[_Caption]:
    """A split counts from a column, a list, the caption file's path or the photo's, in that order.

    So Karpathy's training split keeps the photos that it takes from COCO's `val2014`.
    """
    name, home = file.relative_to(root), root if file == root else file.parent
    of_table = split_in(name.stem) or split_of_folders(name.parent.parts)
    known: dict[tuple[str, ...], tuple[list[Path], frozenset[str]]] = {}
    for row, end in zip(table.rows, distinct_ids([row.file for row in table.rows]), strict=True):
        if (key := (row.id, row.file, row.split)) not in known:
            listed = contents.lists.of(row)
            split = row.split or (min(listed) if len(listed) == 1 else of_table)
            photos = finder.find(row, home, end, split)
            written = PurePosixPath(row.file.replace("\\", "/"))
            if len(photos) == 1:
                split = split or finder.split_of(photos[0])
            if not (written.is_absolute() or ":" in row.file):
                split = split or split_of_folders(written.parent.parts)
            known[key] = photos, frozenset([split] if split else listed)
        yield _Caption(row, name.as_posix(), *known[key])


def _gather(source: Source, captions: list[_Caption], contents: Contents, path: Path) -> None:
    """One entry for each image, with all of its distinct captions."""
    images: dict[object, list[_Caption]] = defaultdict(list)
    for caption in captions:
        row, photos = caption.row, caption.photos
        if not is_word(row.text):
            source.skipped.append((row.id, "empty caption"))
        elif len(photos) > 1:
            source.skipped.append((row.id, "several photos have this name"))
        else:
            home = PurePosixPath(caption.table).parent
            images[photos[0] if photos else (home, row.id, row.file)].append(caption)
    listed = {split for row, *_ in captions for split in contents.lists.of(row)}

    taken: set[str] = set()
    for group in images.values():
        _check_agreement(group, path)
        row, _, photos, _ = group[0]
        in_columns = {caption.row.split for caption in group} - {""}
        splits = in_columns or {split for caption in group for split in caption.splits}
        if len(splits) > 1 or (not splits and "train" in listed):
            source.skipped.append((row.id, "in more than one split" if splits else "in no split"))
            continue
        # a.jpg and a.png, or one name in two folders
        names = (row.id, row.file, *map(str, photos), f"{group[0].table}: {row.file or row.id}")
        taken.add(name := next((n for n in names if n and n not in taken), names[-1]))
        paragraphs = tuple(dict.fromkeys(clean(caption.row.text) for caption in group))
        photo, split = next(iter(photos), None), min(splits, default="")
        source.entries.append(Entry(name, paragraphs, photo, split, row.file, row.url))

    stems = [canonical_id(e.photo.name if e.photo else e.file or e.id) for e in source.entries]
    source.entries = [
        replace(entry, split=entry.split or split)
        for entry, split in zip(source.entries, splits_of_photos(stems), strict=True)
    ]


def _check_agreement(group: list[_Caption], path: Path) -> None:
    """Two files that say different things of one image may be references and predictions."""
    if len({caption.table for caption in group}) == 1:
        return
    texts: dict[str, set[str]] = defaultdict(set)
    for caption in group:
        texts[caption.table].add(clean(caption.row.text))
    splits = {split for caption in group for split in caption.splits}
    for one, other in combinations(texts, 2):
        if texts[one] != texts[other] and len(splits) < 2:
            raise ParacapError(
                f"{path}: holds both {one} and {other}, which describe {group[0].row.id} "
                "differently; name the file to read"
            )
