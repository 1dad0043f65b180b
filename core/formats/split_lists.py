"""Files that say which images are in which split, and hold no captions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from core.formats.columns import Choice, Columns, split_of
from core.formats.ids import canonical_id, photo_path
from core.formats.records import csv_records, json_content, key_of, lines_of, possible_headers
from core.formats.splits import split_in
from core.formats.tables import NotCaptions, Row, read_text
from core.support.errors import ParacapError

Listed = list[tuple[object, str]]  # an image, and its split


class SplitLists:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._splits: dict[str, set[str]] = defaultdict(set)

    def of(self, row: Row) -> set[str]:
        """The splits whose lists name the row's image."""
        if not self._splits:
            return set()
        return self._splits.get(canonical_id(row.file)) or self._splits.get(row.id, set())

    def add(self, listed: Iterable[tuple[object, str]]) -> None:
        for image, split in listed:
            if split:
                self._splits[canonical_id(image)].add(split)

    def take(self, files: Iterable[Path]) -> list[Path]:
        """Read the lists among these files, and return the other files."""
        others = []
        for path in files:
            listed = None
            with suppress(NotCaptions):
                is_json = path.suffix.lower() == ".json"
                listed = _in_json(path) if is_json else _in_lines(path, self._columns)
            self.add(listed or ())
            others += [path] * (listed is None)
        return others


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1000)


def _in_json(path: Path) -> Listed | None:
    """`val_split.json` with one list, or `splits.json` with one under each split's name."""
    start, split = start_of(path), split_in(path.stem)
    if split and b"{" not in start:
        try:
            return [(image, split) for image in json_content(read_text(path))]
        except (ValueError, TypeError, RecursionError) as error:
            raise ParacapError(f"{path}: not a JSON list of image ids") from error
    if re.search(rb'(?i)"train\w*"\s*:\s*\[\s*["\d]', start):
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            lists = json_content(read_text(path)).items()
            return [(one, split_in(key)) for key, own in lists if split_in(key) for one in own]
    return None


def _in_lines(path: Path, own: Columns) -> Listed | None:
    """`Flickr_8k.testImages.txt` with a name on each line, or a table of images and splits."""
    split, is_table = split_in(path.stem), path.suffix.lower() in (".csv", ".tsv")
    if not (is_table or (split and path.suffix.lower() in (".txt", ".lst"))):
        return None
    lines = lines_of(read_text(path).strip())
    if split and all(map(_is_one_name, lines)):
        return [(line.strip().strip('"'), split) for line in lines if line.strip()]
    for header in possible_headers(lines[:1]):
        choice = Choice([*header.names, "caption"], "caption", own)
        has_text = Choice(header.names, "caption", own)
        if choice and not has_text and "split" in map(key_of, header.names):
            records = csv_records(lines, header, str(path))
            keyed = [{key_of(name): cell for name, cell in r.cells.items()} for r in records]
            found = [(choice.naming(cells), split_of(cells, str(path), False)) for cells in keyed]
            return [(naming.file or naming.name, split) for naming, split in found]
    return None


def _is_one_name(line: str) -> bool:
    return not re.search(r"[,;|\t]" if photo_path(line) else r"[,;|\s]", line.strip())
