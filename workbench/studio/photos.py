"""Choosing the photos, and their references, that Explore and Compare work on."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import streamlit as st

from core.datasets.dataset import INDEX, Dataset, Item
from core.datasets.subjects import PhotoSubject, StoredSubject, Subject
from core.evaluation.chair import parse_objects
from core.evaluation.evaluate import Evaluation, as_objects, as_references, evaluate_systems
from core.evaluation.metrics import METRICS, Evidence, References
from core.formats.columns import Role
from core.formats.ids import distinct_ids
from core.formats.pairing import pair
from core.formats.photos import load_photo, photos_in
from core.formats.tables import Row, Table, check_columns, decode, parse_table
from core.kernels.devices import pick_device
from core.support.errors import ParacapError
from core.support.progress import Progress, tracked
from core.support.storage import home
from workbench.context import context
from workbench.examples import examples
from workbench.look import data_address
from workbench.studio.widgets import (
    choice,
    column_fields,
    contained,
    folder_field,
    kept,
    note,
    problem,
    scorer,
    uploads,
    warn,
)

File = tuple[str, Path | bytes, Hashable]  # its name, its content, and a mark of its version

NO_REFERENCES = (
    "METEOR, CIDEr and BLEU need reference paragraphs: choose a prepared split, or upload "
    "references that name the photos' files."
)


@dataclass(frozen=True)
class PhotoSet:
    key: Hashable  # changes whenever the photos or what they are scored against do
    files: Mapping[str, Path | bytes]  # by image id
    references: References = field(default_factory=dict)
    dataset: Dataset | None = None
    items: Sequence[Item] = ()
    rows: Sequence[Row] = ()  # to pair predictions with: the references, or else the photos
    objects: Sequence[Row] = ()
    are_seen: bool = False  # by the metrics that look at photos

    def subject(self, name: str) -> Subject:
        device = pick_device(context.device)
        if self.dataset:
            return StoredSubject(
                self.dataset, next(item for item in self.items if item.id == name), device
            )
        return PhotoSubject(
            name, load_photo(self.files[name], name).digest, self.files[name], device
        )

    def subjects(self, progress: Progress) -> tuple[list[Subject], list[str]]:
        """The readable photos, and what is wrong with each other one."""
        found, problems = [], []
        for name in tracked(list(self.files), "Reading photos", progress):
            try:
                found.append(self.subject(name))
            except ParacapError as error:
                problems.append(str(error))
        if not found:
            raise ParacapError(problems[0])
        return found, problems

    def evaluate(
        self,
        systems: Mapping[str, Mapping[str, str]],
        progress: Progress,
        rows: Sequence[Row] | None = None,
    ) -> Evaluation:
        """As `paracap evaluate` does. `rows` name the images, if these are not the chosen photos."""
        references, notes = self.references, list[str]()
        if rows is None:  # a reference to a photo that was not chosen lacks no prediction
            references = {i: references[i] for i in self.files if i in references}
        if self.references and not any(own.keys() & references for own in systems.values()):
            references = {}
            notes.append(
                f"The references name none of these images, so they are not used. They have ids like "
                f"{min(self.references)}, and the images like {min(next(iter(systems.values())))}."
            )
        objects = {}
        if self.objects:
            pairing = pair(rows or self.rows, {"objects": self.objects})
            objects, notes = as_objects(pairing.systems["objects"]), notes + pairing.notes
        photos = self.files if self.are_seen else {}
        evidence = Evidence(references, objects, photos, {"device": context.device})
        found = evaluate_systems(systems, evidence, scorer(), progress)
        return replace(found, warnings=[*notes, *found.warnings])

    def picture(self, name: str) -> str:
        try:
            return data_address(load_photo(self.files[name]).image, 340)
        except (KeyError, ParacapError):
            return ""  # predictions and precomputed features come without photos


def datasets_folder() -> Path:
    return home() / "datasets"


def choose_dataset() -> Dataset | None:
    names = [path.parent.name for path in sorted(datasets_folder().glob(f"*/{INDEX}"))]
    name = choice("Prepared data set", "dataset", names) if names else None
    folder = folder_field(
        "Or a prepared folder" if names else "Prepared folder",
        "prepared",
        "What `paracap prepare --out` made.",
    )
    if folder or name:
        return Dataset.open(folder or datasets_folder() / str(name))
    note("No data set is prepared yet. Make one on the Train page, under Prepare data.")
    return None


def uploaded_table(upload: Any, role: Role, prefix: str = "") -> Table:
    """With fields for the names of its columns, and a word on how it was read."""
    columns = column_fields(prefix)
    table = parse_table(decode(upload.getvalue(), upload.name), upload.name, role, columns)
    check_columns(columns, [table])
    note(f"Read as {table.reading}.")
    warn(table.warnings)
    return table


def distinct(names: Sequence[str]) -> list[str]:
    """The same names as valid Unicode, with a number on each that has stood before."""
    taken: dict[str, None] = {}
    for name in (re.sub("[\ud800-\udfff]", "\ufffd", name) for name in names):
        stem, suffix, free, number = (
            name.removesuffix(Path(name).suffix),
            Path(name).suffix,
            name,
            1,
        )
        while free in taken:
            number += 1
            free = f"{stem} ({number}){suffix}"
        taken[free] = None
    return list(taken)


def choose_photos(are_captioned: bool = True) -> PhotoSet:
    """Until another source has photos, the examples stand in, so that no page is empty.

    A bad file is refused alone. Photos that no model is to caption need no limit on their number.
    """
    source = choice("Photos", "photos", ["Examples", "Upload", "Folder", "Prepared split"])
    photos, files = None, list[File]()
    with contained():
        if source == "Prepared split":
            photos = _split(are_captioned)
        elif source != "Examples":
            files = _uploaded_photos() if source == "Upload" else _folder_photos()
        if source != "Examples" and not (photos or files):
            note("Showing the example photos until you choose yours.")
    with st.container():
        photos = photos or _with_references(files, are_captioned)
    return _with_more_metrics(photos)


def _split(is_limited: bool) -> PhotoSet | None:
    if not (dataset := choose_dataset()):
        return None
    split = choice("Split", "split", ["val", "test", "train"])
    if not (items := dataset.photos(split)):
        raise ParacapError(f"the {split} split has no photos")
    items = items[: _limit(len(items)) if is_limited else None]
    return PhotoSet(
        (dataset.digest, split, len(items)),
        {item.id: Path(item.photo) for item in items},
        {item.id: item.paragraphs for item in items},
        dataset,
        items,
        [row for item in items for row in item.rows()],
    )


def _uploaded_photos() -> list[File]:
    files, faults = list[File](), st.session_state.setdefault("photo-faults", {})
    for upload in uploads("Your photos", "photos", many=True):
        if upload.file_id not in faults:
            try:
                load_photo(upload.getvalue(), upload.name)
                faults[upload.file_id] = ""
            except ParacapError as error:
                faults[upload.file_id] = str(error)
        if fault := faults[upload.file_id]:
            problem(fault)
        else:
            files.append((upload.name, upload.getvalue(), upload.file_id))
    return files


def _folder_photos() -> list[File]:
    if not (folder := folder_field("Folder, or one photo", "folder")):
        return []
    if not (paths := photos_in(folder) if folder.is_dir() else [folder]):
        raise ParacapError(f"{folder}: the folder holds no photos")
    root = folder if folder.is_dir() else folder.parent
    return [(p.relative_to(root).as_posix(), p, (p, p.stat().st_mtime_ns)) for p in paths]


def _with_references(files: list[File], is_limited: bool) -> PhotoSet:
    """The photos that have a reference come first."""
    files = files or [(one.path.name, one.path, one.path) for one in examples()]
    names = distinct([name for name, *_ in files])
    rows = own_rows = [
        Row(image, "", name)
        for image, name in zip(distinct(distinct_ids(names)), names, strict=True)
    ]
    about, version = "A caption file, such as COCO JSON, JSON lines or CSV.", None
    given = uploads("References (optional)", "references", help=about)
    with contained():
        for upload in given:
            table = uploaded_table(upload, "reference")
            pairing = pair(table.rows, {"the photos": own_rows})
            rows, own_rows = pairing.references, pairing.systems["the photos"]
            version = upload.file_id, table.own
            warn(pairing.notes)
    references = as_references(rows)
    named = list(zip(distinct([row.id for row in own_rows]), files, strict=True))
    named.sort(key=lambda one: one[0] not in references)
    named = named[: _limit(len(named)) if is_limited else None]
    key = (tuple(file[2] for _, file in named), version)
    return PhotoSet(key, {image: file[1] for image, file in named}, references, rows=rows)


def _with_more_metrics(photos: PhotoSet) -> PhotoSet:
    """The inputs of the metrics that read more than references."""

    def about(kind: str) -> str:
        return " ".join(f"`{m.name}`: {m.help}" for m in METRICS.values() if kind in m.reads)

    objects, version = list[Row](), None
    with st.expander("More metrics"):
        label = "Check against the photos (slow)"
        are_seen = kept(st.checkbox, label, "check", False, help=about("photo"))
        layouts = "COCO's instances file, or JSON lists of its classes by image. "
        given = uploads(
            "Objects in the photos, for CHAIR", "objects", help=layouts + about("objects")
        )
        with contained():
            for upload in given:
                objects = parse_objects(decode(upload.getvalue(), upload.name), upload.name)
                version = upload.file_id
    return replace(photos, key=(photos.key, version, are_seen), objects=objects, are_seen=are_seen)


def _limit(count: int) -> int:
    if count <= 32:
        return count
    label = f"Use the first … of {count} photos"
    return kept(st.number_input, label, "limit", 32, min_value=1, max_value=10**6, step=16)
