"""Readers of the data set layouts that `prepare` accepts."""

from __future__ import annotations

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from core.formats.ids import canonical_id
from core.formats.photos import is_litter, photos_in
from core.formats.tables import SPLITS, Row, read_captions, read_text
from core.formats.text import clean, is_word
from core.support.errors import ParacapError

STANFORD = "paragraphs_v1.json"
_TABLES = (".csv", ".tsv", ".json", ".jsonl")


@dataclass(frozen=True)
class Entry:
    id: str
    paragraphs: tuple[str, ...]
    photo: Path | None
    split: str = ""


@dataclass
class Source:
    layout: str
    entries: list[Entry] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)  # what, and why


def read_source(path: Path, photo_folders: Sequence[Path] = ()) -> Source:
    """Photos are looked for below the source's folder, and then in `photo_folders`."""
    for place in (path, *photo_folders):
        if not place.exists():
            raise ParacapError(f"{place}: no such file or folder")
    table = path if path.is_file() else _find_table(path)
    if table is None:
        return _read_sidecars(path)
    folders = [path if path.is_dir() else path.parent, *photo_folders]
    if table.name == STANFORD:
        return _gather(Source("Stanford"), *stanford_rows(table), folders)
    return _gather(Source(table.name), read_captions(table), [], [table.parent, *folders])


def _holds_captions(path: Path) -> bool:
    try:
        return bool(read_captions(path))
    except ParacapError:
        return False


def _find_table(folder: Path) -> Path | None:
    files = [p for p in sorted(folder.rglob("*")) if not is_litter(p.relative_to(folder))]
    stanford = [path for path in files if path.name == STANFORD]
    tables = stanford or [
        path for path in files if path.suffix.lower() in _TABLES and path.is_file()
    ]
    described = [] if stanford else [bool(_sidecar(photo)) for photo in photos_in(folder)]
    if any(described):
        if 2 * sum(described) >= len(described):
            return None
        tables = list(filter(_holds_captions, tables))  # a stray note must not hide these
        if not tables:
            return None
    if len(tables) > 1:
        raise ParacapError(
            f"{folder}: holds both {tables[0].name} and {tables[1].name}; name the file to read"
        )
    if not tables:
        raise ParacapError(
            f"{folder}: holds no {STANFORD}, no CSV or JSON captions, and no photos with .txt files"
        )
    return tables[0]


def stanford_rows(table: Path) -> tuple[list[Row], list[tuple[str, str]]]:
    """The paragraphs with their official splits, and those that no split lists."""
    splits: dict[str, str] = {}
    for split in SPLITS:
        if not (path := table.with_name(f"{split}_split.json")).exists():
            continue
        try:
            ids = [canonical_id(image) for image in json.loads(read_text(path))]
        except (ValueError, TypeError) as error:
            raise ParacapError(f"{path}: not a JSON list of image ids") from error
        for image in ids:
            if splits.setdefault(image, split) != split:
                raise ParacapError(f"{path}: image {image} is in the {splits[image]} split too")
    rows = [replace(row, split=splits.get(row.id, "")) for row in read_captions(table)]
    unlisted = [(row.id, "in no split") for row in rows if splits and not row.split]
    return [row for row in rows if row.split or not splits], unlisted


def _sidecar(photo: Path) -> Path | None:
    names = (name + suffix for name in (photo.name, photo.stem) for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, map(photo.with_name, names)), None)


def _read_sidecars(folder: Path) -> Source:
    source = Source("photos with .txt files")
    owners: dict[Path | None, list[Path]] = defaultdict(list)
    for photo in photos_in(folder):
        owners[_sidecar(photo)].append(photo)
    rows = []
    for sidecar, photos in owners.items():
        for photo in photos:
            name = photo.relative_to(folder)
            if sidecar is None or len(photos) > 1:
                reason = f"shares {sidecar.name} with another photo" if sidecar else "no .txt file"
                source.skipped.append((name.as_posix(), reason))
                continue
            split = next((part.lower() for part in name.parts[:-1] if part.lower() in SPLITS), "")
            try:
                rows.append(Row(canonical_id(name), read_text(sidecar), name.as_posix(), split))
            except ParacapError as error:
                source.skipped.append((name.as_posix(), str(error)))
    return _gather(source, rows, [], [folder])


def _gather(
    source: Source, rows: list[Row], skipped: list[tuple[str, str]], folders: list[Path]
) -> Source:
    """One entry for each image, with all of its distinct captions."""
    source.skipped += skipped
    folders = list(dict.fromkeys(folder.resolve() for folder in folders))
    by_id: dict[str, list[Path]] = {}
    for folder in reversed(folders):  # an earlier folder wins
        found: dict[str, list[Path]] = defaultdict(list)
        for photo in photos_in(folder):
            found[canonical_id(photo.name)].append(photo)
        by_id |= found

    images: dict[tuple[str, Path | None], list[Row]] = defaultdict(list)
    for row in rows:
        name = row.file.replace("\\", "/")
        matches = [folder / name for folder in folders if name and (folder / name).is_file()][:1]
        if not matches:
            matches = by_id.get(canonical_id(name)) or by_id.get(row.id, [])
            has_namesake = f"/{name}".endswith(f"/{row.id}") and row.id != canonical_id(name)
            if has_namesake:
                matches = [path for path in matches if path.as_posix().endswith(f"/{row.id}")]
        matches = [path for path in matches if path.name == Path(name).name] or matches
        if not is_word(row.text):
            source.skipped.append((row.id, "empty caption"))
        elif len(matches) > 1:
            source.skipped.append((row.id, "several photos have this name"))
        else:
            images[row.id, matches[0] if matches else None].append(row)

    taken: set[str] = set()
    for (image, path), group in images.items():
        if len(splits := {row.split for row in group} - {""}) > 1:
            source.skipped.append((image, "in more than one split"))
            continue
        name = (
            group[0].file if image in taken else image
        )  # a.jpg and a.png, or one name in two folders
        taken.add(name)
        paragraphs = tuple(dict.fromkeys(clean(row.text) for row in group))
        source.entries.append(Entry(name, paragraphs, path, next(iter(splits), "")))
    return source


def seeded_splits(groups: Sequence[str], seed: int, share: float = 0.1) -> dict[str, str]:
    """A split for each group, whatever their order: `share` each for val and test, at least one."""
    order = sorted(set(groups))
    random.Random(seed).shuffle(order)
    held = max(1, round(share * len(order)))
    names = ["val"] * held * (len(order) > 1) + ["test"] * held * (len(order) > 2)
    return dict.fromkeys(order, "train") | dict(zip(order, names, strict=False))
