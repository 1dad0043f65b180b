"""Captions by image from JSON, JSON lines or CSV, as people and spreadsheets save them.

Data sets, references and predictions all come through `parse_table`.
"""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from core.formats.columns import Choice, Columns, Role, captions_in, split_of
from core.formats.ids import canonical_id, distinct_ids, photo_path
from core.formats.layouts import BY_IMAGE, LAYOUTS, Document
from core.formats.records import Record, json_content, key_of, likely_header
from core.support import limits
from core.support.errors import ParacapError, SettingError, first_line

JSON_SUFFIXES = (".json", ".jsonl", ".jsonlines", ".ndjson")
KNOWN_COLUMNS = Columns()


class NotCaptions(ParacapError):
    """A file of another kind, as opposed to a broken caption file."""


@dataclass(frozen=True)
class Row:
    id: str
    text: str
    file: str = ""
    split: str = ""
    url: str = ""
    other_id: str = ""  # from an `id` column, where the file's name gave the id


@dataclass(frozen=True)
class Table:
    name: str
    layout: str
    rows: list[Row]  # one for each caption, in the file's order, empty captions too
    skipped: list[tuple[str, str]] = field(default_factory=list)  # which image's caption, and why
    columns: Sequence[str] = ()  # all that the file has
    read: Sequence[str] = ()  # those that the rows come from
    own: Columns = KNOWN_COLUMNS  # those of the user's names that the file has

    @property
    def reading(self) -> str:
        """The layout and the columns, for people."""
        return self.layout + f" ({', '.join(self.read)})" * (
            bool(self.read) and self.layout != BY_IMAGE
        )

    @property
    def warnings(self) -> list[str]:
        reasons = Counter(reason for _, reason in self.skipped)
        return [f"{self.name}: {n} captions are left out, {why}" for why, n in reasons.items()]


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.TEXT_FILE_MB * 2**20:
            raise ParacapError(f"{path}: larger than the limit of {limits.TEXT_FILE_MB} MB")
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise ParacapError(f"{path}: {first_line(error)}") from error


def decode(content: bytes, name: str) -> str:
    """Valid UTF-8 is UTF-8, even where another encoding reads more like a language."""
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.1)
    match = min(matches, key=lambda one: one.encoding != "utf_8" or "\0" in str(one), default=None)
    if match is None or "\0" in str(match):
        raise NotCaptions(f"{name}: not a text file; save it as UTF-8")
    return str(match)


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names if name]
    return ", ".join(shown[:30]) + ", …" * (len(shown) > 30) or "none"


def _no_columns(where: str, found: Iterable[str], problem: str) -> NotCaptions:
    return NotCaptions(
        f"{where}: {problem} an image column (image_id, image, file_name) and a text column "
        f"(caption, paragraph, text); its columns are {listed(found)}. "
        "Name yours with --image-column and --text-column"
    )


def _table(name: str, layout: str, records: list[Record], role: Role, own: Columns) -> Table:
    records = [r for r in records if any(cell not in (None, "") for cell in r.cells.values())]
    if not records:
        raise NotCaptions(f"{name}: holds no captions")
    names = {key_of(column): column for record in records for column in record.cells}
    if not (choice := Choice([*names, *["caption"] * ("error" in names)], role, own)):
        raise _no_columns(f"{name}, {records[0].place}", names.values(), "needs")
    keyed = [{key_of(column): cell for column, cell in r.cells.items()} for r in records]
    namings = list(map(choice.naming, keyed))
    rows, skipped, read = [], [], dict[str, None]()
    for record, cells, naming, image in zip(
        records, keyed, namings, distinct_ids([naming.name for naming in namings]), strict=True
    ):
        where, texts = f"{name}, {record.place}", choice.text_columns(cells)
        if record.unusable:
            skipped.append((image or record.place, record.unusable))
            continue
        if not image:
            raise ParacapError(f"{where}: no image is named")
        if not (texts or choice.is_complete(cells)):
            raise ParacapError(f"{where}: has no caption, only {listed(record.cells)}")
        read |= dict.fromkeys([*naming.columns, *texts])
        split, url = split_of(cells, where, role == "caption"), str(cells.get("url") or "")
        first, *more = [cells[key] for key in texts] or [None]
        rows += [
            Row(image, caption, naming.file, split, url, canonical_id(naming.other_id))
            for cell in (first, *filter(None, more))
            for caption in captions_in(cell, where)
        ]
    used = Columns(own.image if choice.own_image else None, own.text if choice.own_text else None)
    return Table(name, layout, rows, skipped, [*names.values()], [names[k] for k in read], used)


def _read(name: str, role: Role, own: Columns, text: str = "", content: Any = None) -> Table:
    document = Document(name, lambda names: bool(Choice(names, role, own)), text, content)
    try:
        layout = next((name for name, one in LAYOUTS.items() if one.recognises(document)), None)
        if layout is None and content is None:
            raise _no_columns(name, likely_header(document.lines), "no header with")
        records = list(LAYOUTS[layout].read(document)) if layout else []
        return _table(name, layout or "", records, role, own)
    except csv.Error as error:
        raise ParacapError(f"{name}: not valid CSV ({first_line(error)})") from error
    except (AttributeError, TypeError, KeyError) as error:
        raise NotCaptions(
            f"{name}: expected a list of records with an image and a caption"
        ) from error


def parse_table(
    text: str, name: str, role: Role = "caption", columns: Columns = KNOWN_COLUMNS
) -> Table:
    is_named_json = name.lower().endswith(JSON_SUFFIXES)
    if not (is_named_json or text.lstrip().startswith(("[", "{"))):
        return _read(name, role, columns, text)
    try:
        content = json_content(text)
    except (ValueError, RecursionError) as error:
        if not is_named_json:
            with suppress(NotCaptions):  # a title in brackets, above a header
                return _read(name, role, columns, text)
        refusal = ParacapError if is_named_json else NotCaptions
        raise refusal(f"{name}: not valid JSON ({first_line(error)})") from error
    return _read(name, role, columns, content=content)


def read_table(path: Path, role: Role = "caption", columns: Columns = KNOWN_COLUMNS) -> Table:
    return parse_table(read_text(path), str(path), role, columns)


def parse_captions(text: str, name: str, role: Role = "caption") -> list[Row]:
    return parse_table(text, name, role).rows


def read_captions(path: Path, role: Role = "caption") -> list[Row]:
    return read_table(path, role).rows


def rows_of(texts_by_image: Mapping[Any, Any], name: str) -> list[Row]:
    """From Python: a caption, several, or pycocoevalcap's records, by id or by file name."""
    rows = []
    images = distinct_ids(list(texts_by_image))
    for image, (key, texts) in zip(images, texts_by_image.items(), strict=True):
        is_one = isinstance(texts, str | Mapping) or not isinstance(texts, Iterable)
        where, file = f"{name}, image {image}", str(photo_path(key) or "")
        rows += [
            Row(image, one, file) for one in captions_in([texts] if is_one else list(texts), where)
        ]
    return rows


def check_columns(columns: Columns, tables: Sequence[Table]) -> None:
    """A name that no file has is a mistake, though the files may be readable without it."""
    for kind in ("image", "text"):
        if (own := getattr(columns, kind)) and not any(getattr(t.own, kind) for t in tables):
            found = "; ".join(f"{table.name} has {listed(table.columns)}" for table in tables)
            raise SettingError(
                f"--{kind}-column: no caption file has a column {own!r}; {found or 'none is read'}"
            )
