"""Batch: many photos in, editable paragraphs out."""

from __future__ import annotations

import time
import uuid
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from core.batch.files import caption_files
from core.formats.export import render, shared_ids, sidecar_zip
from core.formats.photos import is_litter, load_photo, photos_in
from core.settings import DEFAULT_MODEL, FAST_MODEL, Settings
from core.support.errors import ParacapError
from core.support.progress import Progress
from workbench.context import context
from workbench.examples import examples
from workbench.look import data_address
from workbench.studio.jobs import Job, watch
from workbench.studio.photos import distinct
from workbench.studio.widgets import (
    folder_field,
    heading,
    linked,
    note,
    steering_controls,
    system_controls,
    table,
    warn,
)

Files = list[tuple[str, Path | bytes]]

_PICTURES = 500  # rows that get a thumbnail; more would make the table slow to send
_EDIT_SECONDS = 1  # the click on an export also ends an edit, which must arrive first
_DETAILS = ("sentences", "words")  # too large to keep for every photo
_EXPORTS = {
    "CSV": ("csv", "captions.csv", "text/csv"),
    "JSON": ("json", "captions.json", "application/json"),
    "COCO": ("coco", "coco-results.json", "application/json"),
    "ZIP of .txt files": ("zip", "captions.zip", "application/zip"),
}


@dataclass
class Batch:
    total: int
    records: list[dict[str, Any]] = field(default_factory=list)
    pictures: dict[str, str] = field(default_factory=dict)
    edits: dict[str, str] = field(default_factory=dict)  # every paragraph, as the table has it
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def fill(self, files: Files, model: str, settings: Settings, progress: Progress) -> bool:
        sources = dict(files[:_PICTURES])
        for record in caption_files(context.pipeline(model), files, settings, progress):
            if "caption" in record and record["image"] in sources:
                self.pictures[record["image"]] = data_address(
                    load_photo(sources[record["image"]]).image, 120
                )
            self.records.append(
                {name: value for name, value in record.items() if name not in _DETAILS}
            )
        return True

    def export(self, form: str) -> bytes:
        time.sleep(_EDIT_SECONDS)
        records = [
            r | {"caption": self.edits[r["image"]]} if r["image"] in self.edits else r
            for r in self.records
        ]
        if form == "zip":
            return sidecar_zip(records)
        return "".join(render(records, form)).encode("utf-8-sig" if form == "csv" else "utf-8")


def _choose_files() -> Files:
    source = st.selectbox("Photos", ["Upload", "Folder", "Examples"], **linked("photos"))
    if source == "Examples":
        return [(example.path.name, example.path) for example in examples()]
    if source == "Upload":
        uploads = [
            u
            for u in st.file_uploader("Your photos", accept_multiple_files=True)
            if not is_litter(Path(u.name))
        ]
        return list(
            zip(distinct([u.name for u in uploads]), (u.getvalue() for u in uploads), strict=True)
        )
    if (folder := folder_field("Folder on the server", "folder")) is None:
        return []
    if not (paths := photos_in(folder)):
        raise ParacapError(f"{folder}: not a folder with photos")
    names = distinct([path.relative_to(folder).as_posix() for path in paths])
    return list(zip(names, paths, strict=True))


def page() -> None:
    side, body = st.columns([1, 3.4], gap="large")
    with side:
        files = _choose_files()
        start = st.empty()
        model, settings = system_controls(model=context.model)
        settings = steering_controls(model, settings)
        examples_instead = not files
        files = files or [(example.path.name, example.path) for example in examples()]
        label = (
            "Try the example photos"
            if examples_instead
            else f"Caption {len(files)} photo{'s' * (len(files) > 1)}"
        )
        if start.button(
            label, type="secondary" if examples_instead else "primary", width="stretch"
        ):
            if "batch" in st.session_state:
                st.session_state["batch"][1].cancel()
            new = Batch(len(files))
            st.session_state["batch"] = (
                new,
                Job(lambda progress: new.fill(files, model, settings, progress)),
            )
    with body:
        if "batch" not in st.session_state:
            heading("Caption many photos")
            note(
                "Upload photos or name a folder, then start. You can edit each paragraph before "
                f"you export. The model {FAST_MODEL} is faster than {DEFAULT_MODEL}, and less exact."
            )
            strip = "".join(
                f'<img src="{data_address(load_photo(e.path).image, 240)}" alt="">'
                for e in examples()
            )
            st.html(f'<div class="pc-strip">{strip}</div>')
            return
        batch, job = st.session_state["batch"]
        if not watch(job, "batch"):
            _results(batch)


def _results(batch: Batch) -> None:
    records = list(batch.records)
    done, failed = [r for r in records if "caption" in r], [r for r in records if "error" in r]
    heading(f"{len(done)} of {batch.total} photos captioned")
    if len(records) < batch.total:
        note("Cancelled. Start again with the same photos and settings to go on from here.")
    if done:
        common = [w for w in done[0]["warnings"] if all(w in r["warnings"] for r in done)]
        own = ["; ".join(w for w in r["warnings"] if w not in common) for r in done]
        warn(common)
        note("Double-click a paragraph to edit it.")
        frame = pd.DataFrame(
            [
                {
                    "photo": batch.pictures.get(r["image"]),
                    "image": r["image"],
                    "caption": r["caption"],
                }
                for r in done
            ]
        )
        if any(own):
            frame["warnings"] = own
        columns = {
            "photo": st.column_config.ImageColumn("", width=90),
            "image": st.column_config.TextColumn("File", width=150),
            "caption": st.column_config.TextColumn("Paragraph", width=520 if any(own) else 760),
            "warnings": st.column_config.TextColumn("Warnings", width=240),
        }
        edited = st.data_editor(
            frame,
            column_config=columns,
            disabled=["photo", "image", "warnings"],
            hide_index=True,
            row_height=96,
            height=min(96 * len(done) + 38, 520),
            key=batch.key,
        )
        batch.edits = dict(zip(edited["image"], edited["caption"].fillna(""), strict=True))
        changed = sum(batch.edits[record["image"]] != record["caption"] for record in done)
        note(f"{changed} edited. The exports hold your edits.")
        _exports(batch)
    if failed:
        heading(f"{len(failed)} got no paragraph")
        note("; ".join(record["error"] for record in failed[:5]))
        table(failed, "failures")


def _exports(batch: Batch) -> None:
    shared = shared_ids(batch.edits)
    with st.container(horizontal=True):
        for label, (form, name, mime) in _EXPORTS.items():
            st.download_button(
                label,
                partial(batch.export, form),
                name,
                mime,
                on_click="ignore",
                icon=":material/download:",
                disabled=label == "COCO" and bool(shared),
            )
    if shared:
        note(f"COCO is off: several photos would have the image_id {shared[0]}.")
