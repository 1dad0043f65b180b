"""Train's view of what lies in paracap's home, with a way to delete each thing."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from core.batch.store import Batch
from core.datasets.dataset import INDEX, Dataset
from core.support.detached import DetachedJob
from core.support.errors import ParacapError
from core.support.storage import home
from core.training.dependents import DATASET_FILES, busy_with, dependents, list_datasets
from core.training.runs import RUN_FILES, Run, list_runs
from workbench.studio.deleting import delete_button, stored_row
from workbench.studio.stored import unpacked_zips
from workbench.studio.widgets import heading, note


def view() -> None:
    note(f"All of this is in {home()}, and every visitor of this server shares it.")
    runs, datasets = st.columns(2, gap="large")
    with runs:
        heading("Runs")
        for run in (found := list_runs()):
            with stored_row(run.folder, partial(delete_run, run)):
                note(f"{run.status().capitalize()}. {run.about_best()}")
        if not found:
            note("None yet.")
    with datasets:
        heading("Data sets")
        for folder in (folders := list_datasets()):
            with stored_row(folder, partial(_delete_dataset, folder)):
                note(_about(folder))
        if not folders:
            note("None yet.")
        unpacked_zips()


def _about(folder: Path) -> str:
    if DetachedJob(folder).is_running():
        return "Being prepared."
    if not (folder / INDEX).exists():
        return "Not completely prepared."
    try:
        splits = Dataset.open(folder).summary()["splits"]
    except ParacapError as error:
        return str(error)
    return "Images: " + ", ".join(f"{own['images']:,} {split}" for split, own in splits.items())


def delete_run(run: Run) -> None:
    def consequences() -> list[str]:
        found = ["Its model goes with it."] * (run.folder / "last").exists()
        for batch in Batch.all():
            with suppress(ParacapError):
                if batch.plan.model == run.folder.name:
                    found.append(f"The batch {batch.folder.name} cannot write without it.")
        return found + dependents(run.folder)

    delete_button(
        "run",
        run.folder,
        owned=RUN_FILES,
        busy=lambda: busy_with(run.folder),
        consequences=consequences,
    )


def _delete_dataset(folder: Path) -> None:
    delete_button(
        "data set",
        folder,
        owned=DATASET_FILES,
        busy=lambda: busy_with(folder),
        consequences=lambda: dependents(folder),
    )
