"""A batch's approved paragraphs as a prepared data set."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from core.batch.review import counts
from core.batch.store import UPLOADS, Batch, Record, valid
from core.support.detached import DetachedJob
from core.support.errors import ParacapError
from core.support.storage import home, write_text

CAPTIONS, PHOTOS = "approved.jsonl", "approved-photos"


def write_approved(batch: Batch, out: Path) -> Path:
    """A caption file in `out`. Uploads are copied there, so that it outlives the batch."""
    lines, uploads = [], batch.folder.absolute() / UPLOADS
    for row in batch.rows("approved"):
        photo = batch.photo(row)
        if photo and photo.is_relative_to(uploads) and photo.is_file():
            copy = out.absolute() / PHOTOS / photo.relative_to(uploads)
            copy.parent.mkdir(parents=True, exist_ok=True)
            photo = shutil.copyfile(photo, copy)
        line = {"image": str(photo or row["name"]), "caption": row["text"]}
        lines.append(json.dumps(line | ({"split": row["split"]} if row["split"] else {})) + "\n")
    write_text(out / CAPTIONS, "".join(lines))
    return out / CAPTIONS


def start_training_set(batch: Batch, options: Sequence[str] = ()) -> None:
    """Run `prepare` as a job of its own. No data set is replaced: a second one is NAME-2."""
    if not counts(batch)["approved"]:
        raise ParacapError("no paragraph is approved yet")
    if (last := training_set(batch)) and last["state"] == "running":
        raise ParacapError(f"the data set {last['name']} is still being prepared")
    out, number = home().absolute() / "datasets" / batch.folder.name, 1
    while out.exists():
        number += 1
        out = out.with_name(f"{batch.folder.name}-{number}")
    out.mkdir(parents=True)
    DetachedJob(out).start(
        ["prepare", str(write_approved(batch, out)), "--out", str(out), *options]
    )
    batch.note(training_set=out.name)


def training_set(batch: Batch) -> Record | None:
    """The name and the job's state of the last one made, unless it was deleted."""
    if name := batch.fact("training_set"):
        job = DetachedJob(home() / "datasets" / name)
        if (state := job.state()) != "new":
            return {"name": name, "state": state, "failure": valid(job.failure())}
    return None
