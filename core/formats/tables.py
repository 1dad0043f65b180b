"""Captions by image from JSON, JSON lines or CSV, as people and spreadsheets save them.

Data sets, references and predictions all come through `read_captions`.
"""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import digits
from typing import Any, Literal

from charset_normalizer import from_bytes

from core.formats.ids import canonical_id, distinct_ids, photo_path
from core.formats.records import csv_records, json_records, key_of
from core.formats.text import is_word
from core.support import limits
from core.support.errors import ParacapError, first_line

# Column names, likeliest first, compared without case, spaces and underscores.
_IDS = ("imageid", "imgid", "photoid")
_FILES = ("image", "photo", "filename", "imagename", "file", "imagepath", "path", "img", "name")
_TEXTS = ("caption", "paragraph", "text", "description", "captions", "prediction", "reference")
_TRUE = "true 1 10 yes y x wahr vrai verdadero verdadeiro vero waar sant prawda истина".split()
SPLITS = ("train", "val", "test")
_SPLIT_NAMES = dict(zip(SPLITS, SPLITS, strict=True)) | {
    "training": "train",
    "restval": "train",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "testing": "test",
}
Role = Literal["caption", "prediction", "reference"]  # the name of the column to prefer


@dataclass(frozen=True)
class Row:
    id: str
    text: str
    file: str = ""
    split: str = ""
    url: str = ""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.TEXT_FILE_MB * 2**20:
            raise ParacapError(f"{path}: larger than the limit of {limits.TEXT_FILE_MB} MB")
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise ParacapError(f"{path}: {first_line(error)}") from error


def decode(content: bytes, name: str) -> str:
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.1).best()
    if match is None or "\0" in str(match):
        raise ParacapError(f"{name}: not a text file; save it as UTF-8")
    return str(match)


def _first(record: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), "")


def _is_header(names: set[str]) -> bool:
    texts = {name.removesuffix("1") for name in names}
    return bool(names & {*_IDS, *_FILES, "id"}) and bool(texts & set(_TEXTS))


def _text_columns(names: set[str], role: Role) -> list[str]:
    """One file may hold predictions beside references, which must never pass for each other."""
    other = "reference" if role == "prediction" else "prediction"
    stems = {name.rstrip(digits) for name in names}
    return [n for n in dict.fromkeys((role, *_TEXTS)) if n in stems and n != other] or [other]


def _texts(record: Mapping[str, Any], columns: list[str], role: Role) -> list[Any]:
    """An empty cell stays empty. Columns like `caption_2` add further ones."""
    name = next((n for n in columns if n in record or f"{n}1" in record), columns[0])
    own = name if name in record else f"{name}1"
    more = [
        value
        for key, value in record.items()
        if role != "prediction" and value and key != own and key.rstrip(digits) == name
    ]
    cell = "" if record.get(own) is None else record[own]
    return [*(cell if isinstance(cell, list) else [cell]), *more]


def _file(record: Mapping[str, Any]) -> Any:
    """Beside an `id`, a `name` counts only if it is a photo's."""
    is_file = record.get("id") in (None, "") or photo_path(record.get("name"))
    return _first(record, _FILES if is_file else _FILES[:-1])


def _split(record: Mapping[str, Any], where: str) -> str:
    """From a `split` column, or from true and false in `train`, `val` and `test`, as on Kaggle."""
    if named := key_of(record.get("split") or ""):
        if named not in _SPLIT_NAMES:
            raise ParacapError(
                f"{where}: the split {record['split']!r} is none of {', '.join(SPLITS)}"
            )
        return _SPLIT_NAMES[named]
    marked = [split for split in SPLITS if key_of(record.get(split)) in _TRUE]
    if len(marked) > 1:
        raise ParacapError(f"{where}: marked as both {marked[0]} and {marked[1]}")
    return marked[0] if marked else ""


def parse_captions(text: str, name: str, role: Role = "caption") -> list[Row]:
    """A row for each caption, in the file's order, empty captions too."""
    is_json = text.lstrip().startswith(("[", "{")) or name.lower().endswith((".json", ".jsonl"))
    rows = []
    try:
        records = list((json_records if is_json else csv_records)(text, name, _is_header))
        columns = _text_columns({key for _, record in records for key in record}, role)
        named = [_first(r | {"file": _file(r)}, (*_IDS, "file", "id")) for _, r in records]
        for (place, record), value, image in zip(records, named, distinct_ids(named), strict=True):
            where, url = f"{name}, {place}", str(record.get("url") or "")
            if not image:
                raise ParacapError(f"{where}: no image is named")
            file = str(_file(record) or ("" if image == canonical_id(value) else value))
            for caption in _texts(record, columns, role):
                if not isinstance(caption, str):
                    raise ParacapError(f"{where}: the caption is not text")
                rows.append(Row(image, caption, file, _split(record, where), url))
    except (ValueError, csv.Error, RecursionError) as error:
        raise ParacapError(
            f"{name}: not valid {'JSON' if is_json else 'CSV'} ({first_line(error)})"
        ) from error
    except (AttributeError, TypeError) as error:
        raise ParacapError(
            f"{name}: expected a list of records with an image and a caption"
        ) from error
    if not rows:
        raise ParacapError(f"{name}: holds no captions")
    return rows


def read_captions(path: Path, role: Role = "caption") -> list[Row]:
    return parse_captions(read_text(path), str(path), role)


def candidate_lines(text: str) -> list[str]:
    """A paragraph for each line with a word, each quoted cell of a spreadsheet, or a JSON list."""
    with suppress(ValueError, RecursionError):
        listed = json.loads(text)
        if isinstance(listed, list) and all(isinstance(line, str) for line in listed):
            return list(filter(is_word, listed))
    found = re.finditer(r'\s*(?:"((?:[^"]|"")*+)"[ \t]*(?=[\r\n]|\Z)|([^\r\n]+))', text.strip())
    lines = [(line[2] or line[1].replace('""', '"')).strip() for line in found]
    return list(filter(is_word, lines))
