"""Captions by image from JSON, JSON lines or CSV, as people and spreadsheets save them.

Data sets, references and predictions all come through `read_captions`.
"""

from __future__ import annotations

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from charset_normalizer import from_bytes

from core import limits
from core.data.suffixes import PHOTO_SUFFIXES
from core.data.text import is_word
from core.errors import ParacapError, first_line

# Column names, likeliest first, compared without case, spaces and underscores.
_IDS = ("imageid", "imgid", "photoid")
_FILES = ("image", "photo", "filename", "imagename", "file", "imagepath", "path", "img", "name")
_TEXTS = ("caption", "paragraph", "text", "description", "captions", "prediction", "reference")
_END = "\uffff"  # a last line, which a quote that is never closed swallows
SPLITS = ("train", "val", "test")
_SPLIT_NAMES = dict(zip(SPLITS, SPLITS, strict=True)) | {
    "training": "train",
    "restval": "train",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "testing": "test",
}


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


def canonical_id(value: object) -> str:
    """One spelling for 123, "0123", 123.0 and "photos/123.jpg"."""
    text = (
        unicodedata.normalize("NFC", "" if value is None else str(value)).strip().removeprefix("'")
    )
    path = PurePosixPath(text.replace("\\", "/"))
    if path.suffix.lower() in PHOTO_SUFFIXES:
        text = path.stem
    number = re.fullmatch(r"0*([0-9]+)(\.0+)?", text)
    return number[1] if number else text


def _key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


def _first(record: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((record[name] for name in names if record.get(name) not in (None, "")), "")


def _has_columns(names: set[str]) -> bool:
    return bool(names & {*_IDS, *_FILES, "id"}) and bool(names & set(_TEXTS))


def _csv_records(text: str, name: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The header is the first line that names the columns; its separator is the file's."""
    lines = io.StringIO(f"{text}\n{_END}", newline="").readlines()
    for skipped, line in enumerate(lines[:30]):
        for separator in ",;\t|":
            header = [_key(cell) for cell in line.split(separator)]
            if not _has_columns(set(header)):
                continue
            if twice := [key for key in header if key and header.count(key) > 1]:
                raise ParacapError(f"{name}: two columns are called {twice[0]!r}")
            width = max(index for index, key in enumerate(header) if key) + 1
            reader = csv.reader(
                lines[skipped + 1 :], delimiter=separator, skipinitialspace=True, strict=False
            )
            for cells in reader:
                if _END in "".join(cells):
                    if cells != [_END]:
                        raise ParacapError(f"{name}: a quote is opened and never closed")
                    break
                where = f"line {skipped + 1 + reader.line_num}"
                if any(cell.strip() for cell in cells[width:]):
                    raise ParacapError(
                        f"{name}, {where}: more cells than columns; quote text that holds {separator!r}"
                    )
                if any(map(is_word, cells)) and [_key(cell) for cell in cells] != header:
                    yield where, dict(zip(header, (cell.strip() for cell in cells), strict=False))
            return
    raise ParacapError(
        f"{name}: no header with an image column (image_id, image, file_name) "
        "and a text column (caption, paragraph, text)"
    )


def _json_records(text: str, name: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    decoder, documents, at = json.JSONDecoder(strict=False), [], 0
    while found := re.compile(r"\S").search(text, at):  # one document, or one on each line
        document, at = decoder.raw_decode(text, found.start())
        documents.append(document)
    content = documents[0] if len(documents) == 1 else documents
    if isinstance(content, dict) and "annotations" in content:  # COCO
        images = {canonical_id(image.get("id")): image for image in content.get("images", ())}
        content = [
            images.get(canonical_id(a.get("image_id")), {}) | a for a in content["annotations"]
        ]
    elif isinstance(content, dict):
        is_record = _has_columns(set(map(_key, content)))
        content = [content] if is_record else [{"image": k, "text": v} for k, v in content.items()]
    for number, record in enumerate(content, start=1):
        record = {_key(key): value for key, value in record.items()}
        if not _has_columns(set(record) | ({"caption"} if "error" in record else set())):
            raise ParacapError(
                f"{name}, record {number}: needs an image (image_id, image) and a caption"
            )
        yield f"record {number}", record


def _split(record: Mapping[str, Any], where: str) -> str:
    """From a `split` column, or from true and false in `train`, `val` and `test`, as on Kaggle."""
    if named := _key(record.get("split") or ""):
        if named not in _SPLIT_NAMES:
            raise ParacapError(
                f"{where}: the split {record['split']!r} is none of {', '.join(SPLITS)}"
            )
        return _SPLIT_NAMES[named]
    marked = [
        split for split in SPLITS if _key(record.get(split)) in ("true", "1", "10", "yes", "y", "x")
    ]
    if len(marked) > 1:
        raise ParacapError(f"{where}: marked as both {marked[0]} and {marked[1]}")
    return marked[0] if marked else ""


def parse_captions(text: str, name: str) -> list[Row]:
    """A row for each caption, in the file's order, empty captions too."""
    is_json = text.lstrip().startswith(("[", "{")) or name.lower().endswith((".json", ".jsonl"))
    rows = []
    try:
        for place, record in _json_records(text, name) if is_json else _csv_records(text, name):
            where, file = f"{name}, {place}", str(_first(record, _FILES))
            image = canonical_id(_first(record, (*_IDS, *_FILES, "id")))
            if not image:
                raise ParacapError(f"{where}: no image is named")
            texts = _first(record, _TEXTS)
            for caption in texts if isinstance(texts, list) else [texts]:
                if not isinstance(caption, str):
                    raise ParacapError(f"{where}: the caption is not text")
                rows.append(
                    Row(image, caption, file, _split(record, where), str(record.get("url") or ""))
                )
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


def read_captions(path: Path) -> list[Row]:
    return parse_captions(read_text(path), str(path))


def candidate_lines(text: str) -> list[str]:
    """One candidate paragraph for each line with a word, less the quotes that a spreadsheet adds."""
    lines = [line.strip() for line in re.split(r"[\r\n]+", text) if is_word(line)]
    return [
        line[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', line) else line
        for line in lines
    ]
