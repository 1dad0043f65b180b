"""Train's first view: from a folder or a ZIP to a prepared data set, with a look at it first."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import streamlit as st

from core.datasets.dataset import INDEX, Dataset
from core.formats.archive import unpack_once
from core.formats.collections import Source, read_source
from core.formats.photos import is_litter
from core.formats.tables import JSON_SUFFIXES
from core.support.detached import DetachedJob
from core.support.errors import ParacapError
from core.training.dependents import busy_with, dependents, list_datasets
from workbench.launcher import new_folder, server_options
from workbench.studio.jobs import computed
from workbench.studio.photos import PhotoSet, datasets_folder
from workbench.studio.widgets import (
    choice,
    column_fields,
    contained,
    example,
    folder_field,
    heading,
    keep,
    kept,
    note,
    problem,
    table,
    warn,
)

_ALL = "All of them"
_OFFERED = 200  # caption files
_LAYOUTS = """Upload a ZIP, or name a folder or a captions file on the server. It may hold:

- photos, each with a `.txt` or `.caption` file of the same name;
- a CSV, JSON or JSON-lines file with an image and a caption column, and the photos;
- a layout of the field, such as COCO, Karpathy, Flickr, Stanford, nocaps, VizWiz, a Hugging Face
  image folder or chat-style conversations.

Splits in folders, file names or a column are kept. Without any, a tenth each goes to validation and to test.
"""


def view() -> None:
    side, body = st.columns([1, 2.4], gap="large")
    with side:
        _take_zip()
        path = None
        with contained():
            path = folder_field("Or a folder or captions file on the server", "source")
        columns = column_fields()
        name = kept(st.text_input, "Name of the data set", "name", "my-data").strip()
        label = "Let paragraphs without a photo stand in for it"
        stand_ins = kept(st.checkbox, label, "stand_ins", False)
        is_pressed = st.button("Prepare", type="primary")
        answer = st.container()
    jobs, preview = body.container(), body.container()
    with preview, contained():
        if path:
            source, photos = _chosen_file(path.absolute())
            out = new_folder(datasets_folder(), name)
            arguments = [
                *("prepare", str(source), "--out", str(out)),
                *(f"--photos={folder}" for folder in photos),
                *(f"--{kind}-column={own}" for kind, own in vars(columns).items() if own),
                *["--stand-ins"] * stand_ins,
                *server_options(),
            ]
            if is_pressed:
                with answer, contained():
                    _start(out, arguments)
            st.code(shlex.join(["paracap", *arguments]), language=None, wrap_lines=True)
            key = (source, source.stat().st_mtime, columns)
            if found := computed("preview", key, lambda _: read_source(source, photos, columns)):
                _preview(found)
        else:
            if is_pressed:
                with answer:
                    problem("Nothing was started. It needs a ZIP, a folder or a captions file.")
            heading("Bring photos with paragraphs")
            st.markdown(_LAYOUTS)
    with jobs:
        _preparations(name)


def _take_zip() -> None:
    """An upload only fills in the folder's field, which outlasts a reload and the server."""
    held = st.session_state.setdefault("zip", {"taken": 0})
    upload = st.file_uploader("A ZIP", type="zip", key=f"zip-{held['taken']}") or held.get("file")
    with st.container():
        if not upload:
            return
        held["file"] = upload  # in case another tab is opened meanwhile
        try:
            with st.spinner("Unpacking…"):
                keep(source=unpack_once(upload, upload.name), captions=None)
        except ParacapError as error:
            held["file"] = None
            problem(str(error))
            return
    held.update(file=None, taken=held["taken"] + 1)
    st.rerun()


@st.cache_data(ttl=60, show_spinner=False)
def _caption_files(folder: Path) -> list[str]:
    suffixes = (".csv", ".tsv", *JSON_SUFFIXES)
    files = (p.relative_to(folder) for p in folder.rglob("*") if p.suffix.lower() in suffixes)
    return sorted(islice((file.as_posix() for file in files if not is_litter(file)), _OFFERED))


def _chosen_file(path: Path) -> tuple[Path, list[Path]]:
    """The source, and where else its photos may be. Nobody can type a path into a ZIP."""
    files = _caption_files(path) if path.is_dir() else []
    with st.container():
        name = choice("Caption files to read", "captions", [_ALL, *files]) if files[1:] else _ALL
    return (path, []) if name == _ALL else (path / name, [path])


def _start(out: Path, arguments: Sequence[str]) -> None:
    job = DetachedJob(out)
    if job.is_running():
        if job.arguments() != arguments:
            raise ParacapError(f"{out.name} is being prepared already; choose another name")
    elif (out / INDEX).exists():
        _ask_to_replace(out, arguments)
    else:
        job.start(arguments)


@st.dialog("Replace this data set?")
def _ask_to_replace(out: Path, arguments: Sequence[str]) -> None:
    heading(out.name)
    if reason := busy_with(out):
        problem(reason)
        return
    note("A data set has this name. If its photos or paragraphs change, the old ones are lost.")
    warn(dependents(out))
    if st.button("Replace it", type="primary"):
        DetachedJob(out).start(arguments)
        st.rerun()


def _preparations(name: str) -> None:
    """All that run, whoever started them; and how the named one, or else the latest, ended."""
    jobs = [job for job in map(DetachedJob, list_datasets()) if job.state() != "new"]
    chosen = max(jobs, key=lambda job: (job.folder.name == name, job.began()), default=None)
    for job in jobs:
        if (is_running := job.is_running()) or job == chosen:
            with st.container(border=True), contained():
                _follow(job) if is_running else _ending(job)


@st.fragment(run_every=1)
def _follow(job: DetachedJob) -> None:
    if not job.is_running():
        st.rerun()
    heading(f"Preparing {job.folder.name}")
    what, done, total = job.progress()
    text = "Cancelling…" if job.state() == "cancelling" else f"{what}…"
    left, right = st.columns([5, 1], vertical_alignment="bottom")
    left.progress(done / max(total, 1), text + f" {done} of {total}" * bool(total))
    right.button("Cancel", key=f"cancel-{job.folder}", on_click=job.cancel, width="stretch")
    note("It goes on if you leave this page, or stop the server.")


def _train_on(name: str) -> None:
    keep(dataset=name, prepared=None)
    st.session_state["view"] = "New run"


def _go_on(job: DetachedJob) -> None:
    job.start(job.arguments())


def _ending(job: DetachedJob) -> None:
    name = job.folder.name
    if job.state() != "finished":
        heading(f"Preparing {name} " + ("failed" if job.failure() else "was cancelled"))
        if job.failure():
            problem(job.failure())
        note("The photos that were read are kept, and are not encoded again.")
        st.button("Go on", key=f"again-{job.folder}", on_click=_go_on, args=(job,))
        return
    dataset = Dataset.open(job.folder)
    heading(f"{name} is ready")
    splits = dataset.summary()["splits"]
    table([{"split": split} | counts for split, counts in splits.items()], "splits")
    if not splits["val"]["images"]:
        warn(["No image is in the val split, so a run on it keeps its last epoch as the best."])
    if dataset.skipped:
        table([{"skipped": what, "why": why} for what, why in dataset.skipped], "left-out")
    st.button("Train on it", on_click=_train_on, args=(name,))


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
