"""What the review editor reads and writes, over HTTP.

So an edit is saved without a run of the page, also while the page closes or after the server has
restarted; photos load one by one; and an export streams.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Query, Request
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse, Response, StreamingResponse

from core.batch import exports, review
from core.batch.review import Key, View
from core.batch.store import Batch, Record, batches_folder, row_of, valid
from core.batch.tasks import Foreman, Task
from core.batch.training_set import start_training_set, training_set
from core.formats.photos import load_photo
from core.formats.thumbnails import thumbnail
from core.support.errors import ParacapError
from workbench import launcher

_EXPORTS = {
    "csv": ("captions.csv", "text/csv"),
    "json": ("captions.json", "application/json"),
    "coco": ("coco-results.json", "application/json"),
    "zip": ("captions.zip", "application/zip"),
}
_LONGEST = 100_000  # characters of a paragraph


def foreman(batch: Batch) -> Foreman:
    return Foreman(batch, launcher.server_options())


def _batch(name: str, key: str, request: Request) -> Batch:
    """Another site's page cannot set a header of its own choice, and so can change nothing."""
    if request.method != "GET" and "x-paracap" not in request.headers:
        raise HTTPException(403, "only the Batch page changes a batch")
    batch = Batch(launcher.new_folder(batches_folder(), name))
    if batch.plan.key != key:
        raise ParacapError(f"{name}: this batch was deleted, and another has its name")
    return batch


Stored = Annotated[Batch, Depends(_batch)]
Form = Literal["csv", "json", "coco", "zip"]
router = APIRouter(prefix="/{name}/{key}")


class Edit(BaseModel):
    text: str = Field(max_length=_LONGEST)
    base: str | None
    author: str = Field(min_length=1, max_length=100)
    serial: int = Field(ge=0, lt=2**53)
    settle: bool = False


@router.get("/status")
def status(batch: Stored) -> Record:
    work = foreman(batch).wake()
    return {
        "state": work["state"],
        "failure": valid(work["failure"]),
        "counts": review.counts(batch),
        "training_set": training_set(batch),
    }


@router.post("/page")
def page(
    batch: Stored,
    view: View,
    after: Annotated[Key | None, Body()] = None,
    before: Annotated[Key | None, Body()] = None,
) -> Record:
    return review.page(batch, view, after, before)


@router.get("/paragraphs/{number}")
def paragraph(batch: Stored, number: int) -> Record:
    return review.paragraph(batch, number)


@router.get("/paragraphs/{number}/photo")
def photo(batch: Stored, number: int, side: Annotated[int, Query(ge=16, le=2048)]) -> Response:
    with batch.opened() as db:
        row = row_of(db, number)
    if (path := batch.photo(row)) is None:
        raise ParacapError(f"{row['name']}: has no photo")
    jpeg = thumbnail(load_photo(path, row["name"]).image, side)
    return Response(jpeg, 200, {"Cache-Control": "private, max-age=600"}, "image/jpeg")


@router.post("/paragraphs/{number}/text")
def save(batch: Stored, number: int, edit: Edit) -> Record:
    stands = review.save(batch, number, **edit.model_dump())
    return {"stands": stands, "paragraph": review.paragraph(batch, number)}


@router.post("/paragraphs/{number}/approved")
def approve(
    batch: Stored,
    number: int,
    approved: Annotated[bool, Body()],
    seen: Annotated[str | None, Body()] = None,
) -> Record:
    review.approve(batch, number, seen, approved)
    return review.paragraph(batch, number)


@router.post("/paragraphs/{number}/ask/{task}")
def ask(batch: Stored, number: int, task: Task) -> Record:
    foreman(batch).ask(task, number)
    return review.paragraph(batch, number)


@router.post("/do/{action}")
def act(batch: Stored, action: Literal["cancel", "resume", "write", "check", "train"]) -> Record:
    boss = foreman(batch)
    actions: dict[str, Callable[[], None]] = {
        "cancel": boss.cancel,
        "resume": boss.resume,
        "write": lambda: boss.ask_all("write"),
        "check": lambda: boss.ask_all("check"),
        "train": lambda: start_training_set(batch, boss.options),
    }
    actions[action]()
    return status(batch)


@router.post("/replace")
def replace(batch: Stored, view: View, by: Annotated[str, Body(max_length=1000)]) -> int:
    return review.replace(batch, view, by)


@router.post("/undo")
def undo(batch: Stored) -> int:
    return review.undo_replace(batch)


@router.post("/sidecars")
def sidecars(batch: Stored, approved: bool = False) -> Record:
    written, problems = exports.write_sidecars(batch, approved)
    return {"written": written, "kept": len(problems), "reasons": problems[:5]}


@router.get("/export/{form}/possible")
def check_export(batch: Stored, form: Form, approved: bool = False) -> None:
    exports.check_form(batch, form, approved)


@router.get("/export/{form}")
def export(batch: Stored, form: Form, approved: bool = False) -> Response:
    exports.check_form(batch, form, approved)
    name, kind = _EXPORTS[form]
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return StreamingResponse(exports.export(batch, form, approved), 200, headers, kind)


async def _refusal(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": valid(str(error))}, 409)


def _wake_all() -> None:
    for batch in Batch.all():
        with suppress(ParacapError, OSError):  # its own page says what is wrong with it
            foreman(batch).wake()


def review_app() -> FastAPI:
    """Batches whose worker was killed go on from now, without waiting for a visitor."""
    threading.Thread(target=_wake_all, daemon=True).start()
    app = FastAPI(openapi_url=None, exception_handlers={ParacapError: _refusal, OSError: _refusal})
    app.include_router(router)
    return app
