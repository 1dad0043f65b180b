"""Caption records as text, JSON, CSV, COCO results and `.txt` files. Writers stream."""

from __future__ import annotations

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

Record = Mapping[str, Any]


def as_cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


def csv_lines(columns: Sequence[str], records: Iterable[Record]) -> Iterator[str]:
    def line(cells: Iterable[object]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer).writerow(map(as_cell, cells))
        return buffer.getvalue()

    yield line(columns)
    yield from (line(record.get(column) for column in columns) for record in records)


def _json_list(records: Iterable[Record]) -> Iterator[str]:
    yield "["
    for index, record in enumerate(records):
        yield ("," if index else "") + "\n" + json.dumps(record, ensure_ascii=False)
    yield "\n]\n"


def coco_id(image: str) -> int | str:
    stem = PurePath(image).stem
    return int(stem) if re.fullmatch("[0-9]+", stem) else stem


def render(records: Iterable[Record], form: str, named: bool = True) -> Iterator[str]:
    """Text and COCO have no place for a failed photo. Text is `named` when there are several."""
    if form == "json":
        return _json_list(records)
    if form == "csv":
        return csv_lines(("image", "caption", "error"), records)
    done = (record for record in records if "caption" in record)
    if form == "coco":
        return _json_list(
            {"image_id": r.get("image_id", coco_id(r["image"])), "caption": r["caption"]}
            for r in done
        )
    return (f"{r['image']}\t{r['caption']}\n" if named else f"{r['caption']}\n" for r in done)


def shared_ids(images: Iterable[str]) -> list[str]:
    """The COCO ids that more than one of these files would get."""
    return [str(image) for image, count in Counter(map(coco_id, set(images))).items() if count > 1]


def sidecar_names(images: Iterable[str]) -> dict[str, str]:
    """`a.txt` for `a.jpg`; but `a.jpg.txt` and `a.png.txt` where two photos would share it."""
    short = {image: str(PurePath(image).with_suffix(".txt")) for image in images}
    uses = Counter(name.casefold() for name in short.values())
    return {
        image: name if uses[name.casefold()] == 1 else f"{image}.txt"
        for image, name in short.items()
    }


def sidecar_zip(records: Iterable[Record]) -> bytes:
    """A photo with several captions gets a line for each."""
    captions: dict[str, str] = {}
    for record in (record for record in records if "caption" in record):
        captions[record["image"]] = captions.get(record["image"], "") + record["caption"] + "\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for image, name in sidecar_names(captions).items():
            parts = [part for part in re.split(r"[/\\]", name) if part not in ("", "..")]
            archive.writestr("/".join(parts), captions[image])
    return buffer.getvalue()
