"""The candidate paragraphs of one photo, from a file that `select` is given."""

from __future__ import annotations

import re
from typing import Any

from core.formats.columns import Choice, Columns, captions_in
from core.formats.ids import canonical_id
from core.formats.records import csv_records, json_content, key_of, lines_of, possible_headers
from core.formats.tables import JSON_SUFFIXES, listed
from core.formats.text import is_word
from core.support.errors import ParacapError, SettingError, first_line

_CELL_OR_LINE = r'\s*(?:"((?:[^"]|"")*+)"[ \t]*(?=[\r\n]|\Z)|([^\r\n]+))'


def candidate_lines(text: str, name: str = "candidates", column: str | None = None) -> list[str]:
    """A paragraph for each line, quoted cell, JSON string or record that has a word."""
    own = Columns(text=column)
    if re.match(r'\s*(\[\s*[\[{"]|\{\s*")', text) or name.lower().endswith(JSON_SUFFIXES):
        found = _from_records(_json_records(text, name), name, own)
    elif records := _csv_records(text, name, own):
        found = _from_records(records, name, own)
    elif column:
        raise SettingError(f"--text-column: {name} has no column {column!r}")
    else:
        found = _lines(text)
    return list(filter(is_word, found))


def _json_records(text: str, name: str) -> list[dict[str, Any]]:
    try:
        content = json_content(text)
    except (ValueError, RecursionError) as error:
        raise ParacapError(f"{name}: not valid JSON ({first_line(error)})") from error
    if isinstance(content, dict) and "candidates" in content:
        content = content["candidates"]
    items = content if isinstance(content, list) else [content]
    return [item if isinstance(item, dict) else {"caption": item} for item in items]


def _csv_records(text: str, name: str, own: Columns) -> list[dict[str, Any]]:
    """Only under a first line that plainly names columns, since prose has commas too."""
    lines = lines_of(text.lstrip())
    for header in possible_headers(lines[:1]):
        if (choice := Choice(header.names, "caption", own)) or choice.own_text:
            return [record.cells for record in csv_records(lines, header, name)]
    alone = "".join(lines[:1]).strip()
    if len(alone.split()) == 1 and Choice(["id", alone], "caption", own):
        return [{alone: line} for line in _lines("".join(lines[1:]))]
    return []


def _lines(text: str) -> list[str]:
    cells = re.findall(_CELL_OR_LINE, text.strip())
    return [(line or quoted.replace('""', '"')).strip() for quoted, line in cells]


def _from_records(records: list[dict[str, Any]], name: str, own: Columns) -> list[str]:
    names = list(dict.fromkeys(column for record in records for column in record))
    choice = Choice(names, "prediction", own)
    keyed = [{key_of(column): cell for column, cell in record.items()} for record in records]
    columns = list(map(choice.text_columns, keyed))
    if records and (not any(columns) or (own.text and not choice.own_text)):
        raise ParacapError(
            f"{name}: has no text column ({own.text or 'caption, paragraph, text'}); its columns "
            f"are {listed(names)}. Name yours with --text-column"
        )
    namings = [naming for cells in keyed if (naming := choice.naming(cells)).columns != ("id",)]
    if len(images := {canonical_id(naming.file or naming.name) for naming in namings} - {""}) > 1:
        raise ParacapError(
            f"{name}: describes {len(images)} images, but candidates are paragraphs about one"
        )
    return [
        text
        for number, (cells, keys) in enumerate(zip(keyed, columns, strict=True), start=1)
        for key in keys
        for text in captions_in(cells[key], f"{name}, record {number}")
    ]
