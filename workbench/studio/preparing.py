"""Train's first view: from a folder or a ZIP to a prepared data set, with a look at it first."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path
from typing import Any

import streamlit as st

from core.datasets.dataset import INDEX, Dataset
from core.datasets.prepare import prepare
from core.formats.archive import unpack
from core.formats.collections import Source, read_source
from core.formats.columns import Columns
from core.kernels.devices import pick_device
from core.support.storage import digest_of, home
from workbench.context import context
from workbench.launcher import new_folder
from workbench.studio.jobs import Job, computed, watch
from workbench.studio.photos import PhotoSet, datasets_folder
from workbench.studio.widgets import (
    column_fields,
    example,
    folder_field,
    heading,
    linked,
    note,
    table,
)

_LAYOUTS = """Name a folder or a captions file on the server, or upload a ZIP. It may hold:

- photos, each with a `.txt` or `.caption` file of the same name;
- a CSV, JSON or JSON-lines file with an image and a caption column, and the photos;
- a layout of the field, such as COCO, Karpathy, Flickr, Stanford, nocaps, VizWiz, a Hugging Face
  image folder or chat-style conversations.

Splits in folders, file names or a column are kept. Without any, a tenth each goes to validation and to test.
"""


def _unpacked(upload: Any) -> Path:
    """The photos must stay: the data set points to them."""
    folder = home() / "uploads" / digest_of(upload.getvalue())
    if not folder.exists():
        scratch = folder.with_name(f".{upload.file_id}")
        try:
            unpack(upload, scratch, upload.name)
            scratch.mkdir(parents=True, exist_ok=True)
            scratch.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return folder


def view() -> None:
    side, body = st.columns([1, 2.4], gap="large")
    with side:
        typed = folder_field("Folder or captions file on the server", "source")
        upload = st.file_uploader("Or a ZIP", type="zip")
        columns = column_fields()
        name = st.text_input("Name of the data set", "my-data", **linked("name")).strip()
        stand_ins = st.checkbox(
            "Let paragraphs without a photo stand in for it", **linked("stand_ins")
        )
    with body:
        if not (typed or upload):
            heading("Bring photos with paragraphs")
            st.markdown(_LAYOUTS)
            return

        def read(progress: object) -> tuple[Path, Source]:
            path = typed if upload is None else _unpacked(upload)
            assert path is not None
            return path, read_source(path, columns=columns)

        if not (found := computed("preview", (upload.file_id if upload else typed, columns), read)):
            return
        (path, source), out = found, new_folder(datasets_folder(), name)
        _prepare(path, out, columns, stand_ins)
        _preview(source)


def _prepare(path: Path, out: Path, columns: Columns, stand_ins: bool) -> None:
    options = [f"--{kind}-column={name}" for kind, name in vars(columns).items() if name]
    command = ["paracap", "prepare", str(path), "--out", str(out), *options]
    st.code(shlex.join(command + ["--stand-ins"] * stand_ins), language=None, wrap_lines=True)
    key = f"prepare-{path}-{out}-{columns}"
    job: Job[Dataset] | None = st.session_state.get(key)
    if not (job and job.is_running()) and st.button(
        "Replace this data set" if (out / INDEX).exists() else "Prepare", type="primary"
    ):
        device = pick_device(context.device)
        job = st.session_state[key] = Job(
            lambda progress: prepare(
                path, out, device, columns=columns, stand_ins=stand_ins, progress=progress
            )
        )
    if job and not watch(job, "prepare") and job.result:
        heading(f"{out.name} is ready")
        table(
            [{"split": split} | counts for split, counts in job.result.summary()["splits"].items()],
            "splits",
        )
        if job.result.skipped:
            table([{"skipped": what, "why": why} for what, why in job.result.skipped], "left-out")
        st.button(
            "Train on it",
            on_click=st.session_state.update,
            kwargs={"view": "New run", "dataset": out.name},
        )


def _preview(source: Source) -> None:
    pictured = [entry for entry in source.entries if entry.photo]
    heading(
        f"Read as {source.layout}: {len(source.entries)} images with text, {len(pictured)} of them with a photo"
    )
    shown = (pictured or source.entries)[:3]
    photos = PhotoSet(None, {entry.id: entry.photo for entry in shown if entry.photo})
    for entry in shown:
        example(
            entry.id,
            photos.picture(entry.id),
            [(entry.split or "split to be drawn", entry.paragraphs[0])],
        )
    if source.skipped:
        note(f"{len(source.skipped)} will be skipped:")
        table([{"skipped": what, "why": why} for what, why in source.skipped], "skipped")
