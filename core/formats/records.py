"""The records of a CSV or JSON table, each with its place, and with its keys in one spelling."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from core.formats.export import as_cell
from core.formats.ids import canonical_id
from core.formats.suffixes import PHOTO_SUFFIXES
from core.formats.text import is_word
from core.support.errors import ParacapError

Records = Iterator[tuple[str, dict[str, Any]]]
IsHeader = Callable[[set[str]], bool]

_ID = rf"(\d+|\S+({'|'.join(map(re.escape, sorted(PHOTO_SUFFIXES)))}))"


def key_of(name: object) -> str:
    """Without case, spaces and underscores."""
    return re.sub(r"[\W_]", "", str(name).lower())


def _reader(lines: Iterator[str] | list[str], separator: str, **dialect: Any) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, **dialect)


def _loosely_quoted(line: str, separator: str) -> list[str] | None:
    """A line whose quotes break CSV's rules, but pair up."""
    if line.count('"') % 2:
        return None
    gap = re.escape(separator)
    trimmed = re.sub(rf'" +(?={gap}|\s*$)', '"', line)
    try:
        return list(next(_reader([trimmed], separator, escapechar="\\" if '\\"' in line else None)))
    except csv.Error:
        pass
    # Either quotes stand undoubled inside a quoted cell, or a bare cell starts with a quotation.
    cell = rf' *"((?:[^"]|"(?!{gap}))*)"(?={gap}|$)'
    cells = re.finditer(rf"(?:^|{gap})(?:{cell}|([^{gap}]*))", trimmed.strip("\r\n"))
    return [found[1] or found[2] or "" for found in cells]


def _rows(
    lines: Sequence[str], start: int, separator: str, name: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line."""
    swallowed = re.compile(rf"(?i)[\r\n]{_ID}{re.escape(separator)}(?!\d)")
    while start < len(lines):
        reader = _reader(map(lines.__getitem__, range(start, len(lines))), separator)
        try:
            cells, count = next(reader), reader.line_num
        except csv.Error as error:
            if "field limit" in str(error):
                raise
            cells, count = _loosely_quoted(lines[start], separator), 1
        if cells is None or (count > 1 and any(map(swallowed.search, cells))):
            raise ParacapError(f"{name}, line {start + 1}: a quote is opened and never closed")
        yield start + 1, cells
        start += count


def _unguarded(cell: str) -> str:
    """Without the apostrophe that `as_cell` adds to keep a spreadsheet from running it."""
    cell = cell.strip()
    return cell[1:] if as_cell(cell[1:]) == cell else cell


def csv_records(text: str, name: str, is_header: IsHeader) -> Records:
    """The header is the first line that names the columns; its separator is the file's."""
    lines = io.StringIO(text, newline="").readlines()
    for skipped, line in enumerate(lines[:30]):
        for separator in ",;\t|":
            header = [key_of(cell) for cell in line.split(separator)]
            if not is_header(set(header)):
                continue
            if twice := [key for key in header if key and header.count(key) > 1]:
                raise ParacapError(f"{name}: two columns are called {twice[0]!r}")
            width = max(index for index, key in enumerate(header) if key) + 1
            for number, cells in _rows(lines, skipped + 1, separator, name):
                if any(cell.strip() for cell in cells[width:]):
                    raise ParacapError(
                        f"{name}, line {number}: more cells than columns; quote text that holds {separator!r}"
                    )
                if any(map(is_word, cells)) and [key_of(cell) for cell in cells] != header:
                    filled = zip(header, map(_unguarded, cells), strict=False)
                    yield f"line {number}", dict.fromkeys(header, "") | dict(filled)
            return
    raise ParacapError(
        f"{name}: no header with an image column (image_id, image, file_name) "
        "and a text column (caption, paragraph, text)"
    )


class _Object(dict[str, Any]):
    """A JSON object that remembers a key which stands twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def json_records(text: str, name: str, is_header: IsHeader) -> Records:
    """NaN, which pandas writes for an empty cell, counts as null."""
    decoder = json.JSONDecoder(
        strict=False, object_pairs_hook=_Object, parse_constant=lambda constant: None
    )
    documents, at = [], 0
    while found := re.compile(r"[^\s\ufeff]").search(text, at):  # one document, or one on each line
        document, at = decoder.raw_decode(text, found.start())
        documents.append(document)
    content = documents[0] if len(documents) == 1 else documents
    if isinstance(content, _Object) and "annotations" in content:  # COCO
        images = {canonical_id(image.get("id")): image for image in content.get("images", ())}
        content = [
            images.get(canonical_id(a.get("image_id")), {}) | a for a in content["annotations"]
        ]
    elif isinstance(content, _Object):
        is_record = is_header(set(map(key_of, content)))
        content = [content] if is_record else [{"image": k, "text": v} for k, v in content.pairs]
    for number, record in enumerate(content, start=1):
        record = {key_of(key): value for key, value in record.items()}
        if all(value in (None, "") for value in record.values()):
            continue
        if not is_header(set(record) | ({"caption"} if "error" in record else set())):
            raise ParacapError(
                f"{name}, record {number}: needs an image (image_id, image) and a caption"
            )
        yield f"record {number}", record
