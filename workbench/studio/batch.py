"""Batch: start a stored batch, review its paragraphs, and delete it. The work is in `core.batch`."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import streamlit as st
from cachetools.func import ttl_cache
from streamlit.components.v2 import component
from streamlit.components.v2.types import ComponentRenderer

from core.batch.intake import captions_to_review, keep_uploads, photos_to_caption
from core.batch.store import Batch, Intake, Plan, Start, batches_folder, valid
from core.formats.photos import is_litter, load_photo
from core.settings import DEFAULT_MODEL, FAST_MODEL
from core.support.errors import ParacapError
from workbench import launcher
from workbench.context import context
from workbench.examples import examples
from workbench.look import STATIC, data_address
from workbench.studio import stored
from workbench.studio.photos import distinct
from workbench.studio.review_routes import foreman
from workbench.studio.widgets import (
    choice,
    column_fields,
    contained,
    folder_field,
    heading,
    keep,
    kept,
    note,
    steering_controls,
    system_controls,
    uploads,
)

_WRITE, _OPEN = "Write new paragraphs", "Review existing captions"


@dataclass
class _Form:
    """One filling of New batch. A double click runs the page twice, and makes one batch."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    made: str = ""


@dataclass(frozen=True)
class _Chosen:
    label: str  # of the button
    name: str  # to suggest
    intake: Callable[[Path], Intake] | None
    source: str = ""


def page() -> None:
    if made := st.session_state.setdefault("batch-form", _Form()).made:
        st.session_state.update({"view": "Review", "batch-form": _Form()})
        keep(batch=made, batch_name=None)
    views = {"Review": _review, "New batch": _new_batch, "Storage": _storage}
    is_asked_for = {"photos", "folder"} & set(st.query_params) and "batch" not in st.query_params
    first = "Review" if Batch.all() and not is_asked_for else "New batch"
    first = st.session_state.setdefault("first-batch-view", first)
    tabs = st.tabs(list(views), default=first, on_change="rerun", key="view", bind="query-params")
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab, contained():
                view()


@cache
def _editor() -> ComponentRenderer:
    html, css, js = (
        (STATIC / f"review.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    return component("paracap_review", html=html, css=css, js=js, isolate_styles=False)


def _review() -> None:
    if not (batches := {batch.folder.name: batch for batch in Batch.all()}):
        note("No batch yet. Start one under New batch.")
        return
    left, right = st.columns([1, 3.4], vertical_alignment="center")
    with left:
        name = choice(
            "Batch", "batch", sorted(batches), next(iter(batches)), label_visibility="collapsed"
        )
    keep(batch=name)  # others change which is the latest
    plan = batches[name].plan
    with right:
        origin = plan.source or "uploaded or example photos"
        note(f"From {origin}. Model {plan.model}, method {plan.settings['method']}.")
    data = {
        "address": f"/review/{quote(name)}/{plan.key}",
        "key": plan.key,
        "notes": batches[name].fact("notes"),
        "is_folder": bool(plan.source),
    }
    _editor()(key=f"review-{plan.key}", data=data)


def _storage() -> None:
    stored.batches()
    stored.unpacked_zips()


def _photos(count: int) -> str:
    return f"Caption {count:,} photo{'s' * (count > 1)}"


@ttl_cache(ttl=30)
def _count(folder: Path) -> int:
    """Kept for a moment, since each slider runs the page again."""
    return len(photos_to_caption(folder).rows)


def _examples(label: str) -> _Chosen:
    rows = [Start(example.path.name, example.path) for example in examples()]
    return _Chosen(label, "examples", lambda _: Intake(rows))


def _uploaded(label: str) -> tuple[Callable[[Path], Intake], list[str]]:
    files = [file for file in uploads(label, "batch", many=True) if not is_litter(Path(file.name))]
    names = distinct([Path(file.name).name for file in files])
    return partial(keep_uploads, list(zip(names, files, strict=True))), names


def _to_write() -> _Chosen:
    source = choice("Photos", "photos", ["Upload", "Folder", "Examples"])
    if source == "Upload":
        intake, names = _uploaded("Your photos, or a ZIP of them")
        if names:
            is_zip = any(name.lower().endswith(".zip") for name in names)
            return _Chosen(
                "Caption the photos" if is_zip else _photos(len(names)), "uploads", intake
            )
    elif source == "Examples":
        return _examples(_photos(len(examples())))
    elif folder := folder_field("Folder on the server", "folder"):
        folder = folder.resolve()
        label = _photos(_count(folder))
        return _Chosen(label, folder.name, lambda _: photos_to_caption(folder), str(folder))
    return _examples("Try the example photos")


def _to_open() -> _Chosen:
    label = "Open for review"
    if choice("Photos", "photos", ["Folder", "Upload"]) == "Upload":
        put, names = _uploaded("Photos with their .txt files or a caption file, or a ZIP of them")
        columns = column_fields()

        def intake(folder: Path) -> Intake:
            put(folder)
            try:
                return captions_to_review(folder, columns=columns)
            except ParacapError as error:
                raise ParacapError(str(error).replace(str(folder), "uploads")) from error

        return _Chosen(label, "uploads", intake if names else None)
    path = folder_field("Folder or caption file on the server", "folder")
    photos = folder_field("Folder of the photos, if they are elsewhere", "photo_folder")
    columns = column_fields()
    if path is None:
        return _Chosen(label, "review", None)
    folders = [photos] if photos else []
    place = path.resolve()
    return _Chosen(
        label, place.stem, lambda _: captions_to_review(path, folders, columns), str(place)
    )


def _free_name(wanted: str) -> str:
    stem = re.sub(r"\W+", "-", valid(wanted)).strip("-")[:60] or "batch"
    names = (stem + f"-{number}" * (number > 1) for number in range(1, 10**6))
    return next(name for name in names if not (batches_folder() / name).exists())


def _new_batch() -> None:
    source, system, about = st.columns([1.2, 1, 1.4], gap="large")
    chosen = _Chosen("Start", "batch", None)
    with source:
        is_new = choice("What to do", "work", [_WRITE, _OPEN]) == _WRITE
        with contained():
            chosen = _to_write() if is_new else _to_open()
        free = _free_name(chosen.name)
        name = kept(st.text_input, "Name of the batch", "batch_name", "", placeholder=free)
        check = kept(
            st.checkbox,
            "Check each sentence against its photo",
            "check",
            True,
            help="As `paracap check`. It marks doubtful sentences, and lets you take those first.",
        )
        start = st.container()
    with about:
        heading("Caption many photos, and review them")
        note(
            "A batch runs outside this page. Each paragraph and each edit is saved as it is made, "
            f"and all of this server's visitors see them. The model {FAST_MODEL} is faster than "
            f"{DEFAULT_MODEL}, and less exact."
        )
        st.html(f'<div class="pc-strip">{_strip()}</div>')
    with system:
        if not is_new:
            note("These are used only when you ask to write a paragraph again.")
        model, settings = system_controls(model=context.model)
        settings = steering_controls(model, settings)
    with start, contained():
        # Never disabled: a path that was typed just before the click arrives with it.
        if st.button(chosen.label, "start-batch", type="primary", width="stretch"):
            if chosen.intake is None:
                raise ParacapError("first choose the photos")
            folder = launcher.new_folder(batches_folder(), name.strip() or free)
            plan = Plan(model, settings.as_dict(), check, valid(chosen.source))
            _start(folder, plan, chosen.intake)


@cache
def _strip() -> str:
    pictures = (data_address(load_photo(example.path).image, 240) for example in examples())
    return "".join(f'<img src="{picture}" alt="">' for picture in pictures)


def _start(folder: Path, plan: Plan, intake: Callable[[Path], Intake]) -> None:
    form = st.session_state["batch-form"]
    with st.spinner("Reading"), form.lock:
        if not form.made:
            foreman(Batch.create(folder, plan, intake)).wake()
            form.made = folder.name
    st.rerun()
