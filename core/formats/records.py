"""The cells of a CSV file and the content of a JSON file, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from core.formats.export import as_cell
from core.formats.ids import PHOTO_NAME
from core.formats.text import is_word
from core.support.errors import ParacapError

SEPARATORS = ",;\t|"


class Record(NamedTuple):
    place: str  # for messages
    cells: dict[str, Any]  # by the file's own column names
    unusable: str = ""  # why, if the file itself says so


IsHeader = Callable[[Iterable[str]], bool]


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """Without case, spaces and underscores."""
    return re.sub(r"[\W_]", "", name.lower())


def _loosely_quoted(line: str, separator: str) -> list[str] | None:
    """A line whose quotes break CSV's rules, but pair up."""
    gap = re.escape(separator)
    cell = rf' *"((?>\\"|""(?!$)|.)*?)" *(?={gap}|$)|([^{gap}]*)'
    cells = re.findall(rf"(?:^|{gap})(?:{cell})", line.rstrip())
    unquoted = [re.sub(r'["\\]"', '"', quoted) or bare for quoted, bare in cells]
    return None if line.count('"') % 2 else unquoted


def _rows(
    lines: Sequence[str], start: int, separator: str, name: str
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line."""
    swallowed = re.compile(rf"[\r\n](\d+|\S+{PHOTO_NAME}){re.escape(separator)}(?!\d)")
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        cells: list[str] | None
        try:
            cells, count = next(reader), reader.line_num
        except csv.Error as error:
            if "field limit" in str(error):
                raise
            cells, count = _loosely_quoted(lines[start], separator), 1
        if cells is None or (count > 1 and any(map(swallowed.search, cells))):
            raise ParacapError(f"{name}, line {start + 1}: a quote is opened and never closed")
        yield start + 1, list(map(_unguarded, cells))
        start += count


def _unguarded(cell: str) -> str:
    """Without the apostrophe that `as_cell` adds to keep a spreadsheet from running it."""
    cell = cell.strip()
    return cell[1:] if as_cell(cell[1:]) == cell else cell


def lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


class Header(NamedTuple):
    line: int  # from 1
    separator: str
    names: list[str]


def possible_headers(lines: Sequence[str]) -> Iterator[Header]:
    """Each way in which one of the first lines has several cells."""
    for number, line in enumerate(lines[:30], start=1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            if len(cells) > 1:
                yield Header(number, separator, [cell.strip(" \ufeff") for cell in cells])


def likely_header(lines: Sequence[str]) -> list[str]:
    """For a refusal: the first line that has as many cells as most lines."""
    headers = list(possible_headers(lines))
    shapes = Counter((header.separator, len(header.names)) for header in headers)
    likeliest = max(headers, key=lambda h: shapes[h.separator, len(h.names)], default=None)
    return likeliest.names if likeliest else []


def csv_records(lines: Sequence[str], header: Header, name: str) -> Iterator[Record]:
    keys = list(map(key_of, header.names))
    if twice := [key for key in keys if key and keys.count(key) > 1]:
        raise ParacapError(f"{name}: two columns are called {twice[0]!r}")
    width = max(index for index, key in enumerate(keys) if key) + 1
    empty = dict.fromkeys(header.names[:width], "")
    for number, cells in _rows(lines, header.line, header.separator, name):
        if any(cells[width:]):
            raise ParacapError(
                f"{name}, line {number}: more cells than columns; quote text that holds {header.separator!r}"
            )
        if any(map(is_word, cells)) and list(map(key_of, cells)) != keys:
            yield Record(f"line {number}", empty | dict(zip(header.names, cells, strict=False)))


class Repeating(dict[str, Any]):
    """A JSON object in which a key stands twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return plain if len(plain := dict(pairs)) == len(pairs) else Repeating(pairs)


def json_content(text: str) -> Any:
    """One document, or a list of one for each line. NaN, which pandas writes, counts as null."""
    decoder = json.JSONDecoder(
        strict=False, object_pairs_hook=_object, parse_constant=lambda constant: None
    )
    documents, at = [], 0
    while found := re.compile(r"[^\s\ufeff]").search(text, at):
        document, at = decoder.raw_decode(text, found.start())
        documents.append(document)
    return documents[0] if len(documents) == 1 else documents
