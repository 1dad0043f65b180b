"""What a batch begins with: photos to caption, or captions that exist, read as `check` reads them."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from core.batch.store import Intake, Start
from core.formats.archive import unpack
from core.formats.collections import read_source
from core.formats.columns import Columns
from core.formats.ids import canonical_id
from core.formats.photos import photos_in
from core.formats.tables import KNOWN_COLUMNS
from core.support.errors import ParacapError

Upload = tuple[str, IO[bytes]]

_NOTES = 200  # of what was left out


def photos_to_caption(folder: Path) -> Intake:
    if not (paths := photos_in(folder)):
        raise ParacapError(f"{folder}: not a folder with photos")
    return Intake([Start(path.relative_to(folder).as_posix(), path) for path in paths])


def keep_uploads(uploads: Sequence[Upload], folder: Path) -> Intake:
    """Under their names, which must differ. A ZIP among other uploads gets a folder of its own."""
    folder.mkdir()
    paths = []
    for name, content in uploads:
        path = folder / Path(name).name
        content.seek(0)
        if path.suffix.lower() == ".zip":
            place = path if len(uploads) > 1 else folder
            unpack(content, place, name)
            if not (inside := photos_in(place)):
                raise ParacapError(f"{name}: holds no photos")
            paths += inside
        else:
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
            paths.append(path)
    return Intake([Start(path.relative_to(folder).as_posix(), path) for path in paths])


def captions_to_review(
    path: Path, photo_folders: Sequence[Path] = (), columns: Columns = KNOWN_COLUMNS
) -> Intake:
    """A row for each caption. A folder's photos that have none get a row too, with the reason."""
    source = read_source(path, photo_folders, columns)
    roots = [(path if path.is_dir() else path.parent).resolve(), *map(Path.resolve, photo_folders)]

    def name_of(photo: Path) -> str:
        root = next((root for root in roots if photo.is_relative_to(root)), photo.parent)
        return photo.relative_to(root).as_posix()

    rows = []
    for entry in source.entries:
        name = name_of(entry.photo) if entry.photo else entry.file or entry.id
        error = "" if entry.photo else f"{name}: has a caption, but no photo"
        is_number = entry.id.isascii() and entry.id.isdigit() and len(entry.id) < 19
        rows += [
            Start(name, entry.photo, text, error, entry.split, int(entry.id) if is_number else None)
            for text in entry.paragraphs
        ]
    reasons, described = dict(source.skipped), {entry.photo for entry in source.entries}
    for photo in photos_in(roots[0]) if path.is_dir() else ():
        if photo not in described:
            name = name_of(photo)
            why = reasons.pop(name, "") or reasons.pop(canonical_id(photo.name), "no caption")
            rows.append(Start(name, photo, error=f"{name}: {why}"))
    left = [f"{what}: left out, {why}" for what, why in source.skipped if what in reasons]
    if not rows:
        raise ParacapError("; ".join([f"{path}: holds no caption to review", *left[:1]]))
    more = [f"{len(left) - _NOTES:,} more were left out."] * (len(left) > _NOTES)
    return Intake(rows, [f"Read as {source.layout}.", *left[:_NOTES], *more])
