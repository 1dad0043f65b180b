"""A stored batch's paragraphs, with every edit, as files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

from core.batch.files import Sidecars
from core.batch.store import Batch, Record, valid
from core.formats.export import coco_id, render, sidecar_zip
from core.formats.sidecars import sidecar_files
from core.formats.tables import read_text
from core.formats.text import clean
from core.support.errors import ParacapError
from core.support.storage import write_text

_TOGETHER = 100  # records in a piece of an export; a server changes threads for each piece


def records(batch: Batch, approved: bool = False) -> Iterator[Record]:
    """As `caption --format json` has them, without sentences and words."""
    for row in batch.rows("approved" if approved else "text IS NOT NULL OR error != ''"):
        if row["text"] is None:
            yield {"image": row["name"], "error": row["error"]}
            continue
        written = json.loads(row["record"] or "{}")
        yield (
            {"image": row["name"], "caption": row["text"]}
            | ({} if row["image_id"] is None else {"image_id": row["image_id"]})
            | {name: written[name] for name in ("settings", "warnings") if written}
            | {"edited": row["text"] != row["original"], "approved": bool(row["approved"])}
        )


def check_form(batch: Batch, form: str, approved: bool = False) -> None:
    if form != "coco":
        return
    owners: dict[object, str] = {}
    for row in batch.rows("approved" if approved else "text IS NOT NULL"):
        image = coco_id(row["name"]) if row["image_id"] is None else row["image_id"]
        if owners.setdefault(image, row["name"]) != row["name"]:
            raise ParacapError(f"COCO is off: several photos would have the image_id {image}")


def export(batch: Batch, form: str, approved: bool = False) -> Iterator[bytes]:
    """csv, json, coco, or a zip of `.txt` files."""
    if form == "zip":
        yield sidecar_zip(records(batch, approved))
        return
    yield "\ufeff".encode() * (form == "csv")  # for spreadsheets
    lines = render(records(batch, approved), form)
    while piece := "".join(islice(lines, _TOGETHER)):
        yield piece.encode()


def write_sidecars(batch: Batch, approved: bool = False) -> tuple[int, list[str]]:
    """A `.txt` file beside each photo. Returns how many were written, and why others were not.

    A file is replaced only if it holds what this batch read from it or wrote to it.
    """
    where = "path IS NOT NULL AND text IS NOT NULL"
    sidecars = Sidecars([batch.photo(row) or Path() for row in batch.rows(where)], overwrite=False)
    written, problems = 0, []
    for photo, group in groupby(batch.rows(where), batch.photo):
        rows = list(group)
        texts = [row["text"] if row["approved"] or not approved else row["filed"] for row in rows]
        if not photo or (approved and not any(row["approved"] for row in rows)):
            continue
        text, filed = "\n".join(filter(None, texts)), " ".join(row["filed"] or "" for row in rows)
        try:
            if not photo.is_file():
                raise ParacapError(f"{photo}: the photo is gone")
            own = [file for file in sidecar_files(photo) if clean(read_text(file)) == clean(filed)]
            if own and texts == [row["filed"] for row in rows]:
                continue
            if own:
                write_text(own[0], text + "\n")
            else:
                sidecars.write(str(photo), text)
        except (ParacapError, OSError) as error:
            problems.append(valid(str(error).partition("; add --overwrite")[0]))
            continue
        with batch.opened(change=True) as db:
            changes = zip(texts, (row["id"] for row in rows), strict=True)
            db.executemany("UPDATE paragraphs SET filed = ? WHERE id = ?", changes)
        written += 1
    return written, problems
