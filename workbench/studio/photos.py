"""Choosing the photos, and their references, that Explore and Compare work on."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import streamlit as st

from core.datasets.dataset import INDEX, Dataset, Item
from core.datasets.subjects import PhotoSubject, StoredSubject, Subject
from core.evaluation.evaluate import as_references
from core.evaluation.metrics import References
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
from workbench.studio.widgets import choice, column_fields, folder_field, linked, note, warn

File = tuple[str, Path | bytes, Hashable]  # its name, its content, and a mark of its version

NO_REFERENCES = (
    "METEOR, CIDEr and BLEU need reference paragraphs: choose a prepared split, or upload "
    "references that name the photos' files."
)


@dataclass(frozen=True)
class PhotoSet:
    key: Hashable  # changes whenever the photos or the references do
    files: Mapping[str, Path | bytes]  # by image id
    references: References = field(default_factory=dict)
    dataset: Dataset | None = None
    items: Sequence[Item] = ()
    rows: Sequence[Row] = ()  # to pair predictions with: the references, or else the photos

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


def choose_photos() -> PhotoSet:
    """Until another source has photos, the examples stand in, so that no page is empty."""
    source = st.selectbox(
        "Photos", ["Examples", "Upload", "Folder", "Prepared split"], **linked("photos")
    )
    files: list[File] = []
    if source == "Prepared split" and (dataset := choose_dataset()):
        split = st.selectbox("Split", ["val", "test", "train"], **linked("split"))
        if not (items := dataset.photos(split)):
            raise ParacapError(f"the {split} split has no photos")
        items = items[: _limit(len(items))]
        own = {item.id: Path(item.photo) for item in items}
        return PhotoSet(
            (dataset.digest, split, len(items)),
            own,
            {i.id: i.paragraphs for i in items},
            dataset,
            items,
            [row for item in items for row in item.rows()],
        )
    if source == "Upload":
        uploads = st.file_uploader("Your photos", accept_multiple_files=True)
        files = [(upload.name, upload.getvalue(), upload.file_id) for upload in uploads]
    if source == "Folder" and (folder := folder_field("Folder, or one photo", "folder")):
        if not (paths := photos_in(folder) if folder.is_dir() else [folder]):
            raise ParacapError(f"{folder}: the folder holds no photos")
        root = folder if folder.is_dir() else folder.parent
        files = [
            (path.relative_to(root).as_posix(), path, (path, path.stat().st_mtime_ns))
            for path in paths
        ]
    upload = st.file_uploader(
        "References (optional)", help="A caption file, such as COCO JSON, JSON lines or CSV."
    )
    with (
        st.container()
    ):  # so that later widgets keep their places, and any upload that is under way
        return _with_references(files, upload, source)


def _with_references(files: list[File], upload: Any, source: str) -> PhotoSet:
    table = uploaded_table(upload, "reference") if upload else None
    if not files and source != "Examples":
        note("Showing the example photos until you choose yours.")
    files = files or [(one.path.name, one.path, one.path) for one in examples()]
    names = distinct([name for name, *_ in files])
    rows = own_rows = [
        Row(image, "", name)
        for image, name in zip(distinct(distinct_ids(names)), names, strict=True)
    ]
    if table:
        pairing = pair(table.rows, {"the photos": own_rows})
        rows, own_rows = pairing.references, pairing.systems["the photos"]
        warn(pairing.notes)
    references = as_references(rows)
    named = list(zip(distinct([row.id for row in own_rows]), files, strict=True))
    named = [(image, file) for image, file in named if image in references] or named
    named = named[: _limit(len(named))]
    key = (tuple(file[2] for _, file in named), table and upload and (upload.file_id, table.own))
    return PhotoSet(key, {image: file[1] for image, file in named}, references, rows=rows)


def _limit(count: int) -> int:
    if count <= 32:
        return count
    return int(
        st.number_input(f"Use the first … of {count} photos", 1, 10**6, 32, 16, **linked("limit"))
    )
