"""The batches and the unpacked ZIPs in paracap's home, each with its size and a way to delete it."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path

from core.batch.review import counts
from core.batch.store import BATCH_FILES, UPLOADS, Batch
from core.batch.tasks import Foreman
from core.formats.archive import uploads_folder
from core.support.errors import ParacapError
from core.training.dependents import busy_with, dependents
from workbench.studio.deleting import delete_button, stored_row
from workbench.studio.widgets import heading, note


def _summary(batch: Batch) -> str:
    found = counts(batch)
    return (
        f"{found['written']:,} of {found['all']:,} paragraphs written, {found['edited']:,} edited, "
        f"{found['approved']:,} approved."
    )


def _losses(batch: Batch) -> list[str]:
    losses = dependents(batch.folder)
    if (batch.folder / UPLOADS).exists():
        losses.insert(0, "The copies of the uploaded files go with it.")
    with suppress(ParacapError):
        stays = f" The files in {batch.plan.source} stay." * bool(batch.plan.source)
        losses.insert(0, f"{_summary(batch)} Export them first to keep them.{stays}")
    return losses


def batches() -> None:
    heading("Batches")
    if not (found := Batch.all()):
        note("None.")
    for batch in sorted(found, key=lambda batch: batch.folder.name):
        with stored_row(batch.folder, partial(_delete_batch, batch)):
            note(f"{_summary(batch)} From {batch.plan.source or 'uploads'}.")
            Foreman(batch).dismiss()


def _delete_batch(batch: Batch) -> None:
    delete_button(
        "batch",
        batch.folder,
        owned=BATCH_FILES,
        busy=partial(busy_with, batch.folder),
        consequences=partial(_losses, batch),
    )


def _users(folder: Path) -> list[str]:
    found = dependents(folder)
    for batch in Batch.all():
        with suppress(ParacapError):
            if batch.photos_under(folder):
                found.append(f"The batch {batch.folder.name} loses its photos, but no paragraph.")
    return found


def unpacked_zips() -> None:
    heading("Unpacked ZIPs")
    folders = sorted(path for path in uploads_folder().glob("[!.]*") if path.is_dir())
    if not folders:
        note("None.")
    for folder in folders:
        with stored_row(folder, partial(_delete_zip, folder)):
            note("Uploaded on the Train page. Its data sets point to these photos.")


def _delete_zip(folder: Path) -> None:
    busy, consequences = partial(busy_with, folder), partial(_users, folder)
    delete_button("unpacked ZIP", folder, busy=busy, consequences=consequences)
