"""Which of the runs and data sets in paracap's home need a folder that is about to be deleted."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from core.datasets.dataset import INDEX, Dataset
from core.support.detached import JOB_FILES, DetachedJob
from core.support.errors import ParacapError
from core.support.storage import home
from core.training.runs import Run, list_runs

DATASET_FILES = (
    *(INDEX, "features/*.safetensors", "readings/*.safetensors", "candidates/*.jsonl", "*.part"),
    *("approved.jsonl", "approved-photos/*"),  # of a data set that was made from a batch
    *JOB_FILES,
)


def list_datasets() -> list[Path]:
    """Also those whose preparation is not done."""
    folders = sorted((home() / "datasets").glob("*"))
    return [f for f in folders if (f / INDEX).is_file() or DetachedJob(f).state() != "new"]


def _reach(values: Iterable[object], folder: Path) -> bool:
    """Whether any of these is a path in the folder. Stored paths are absolute."""
    places = {folder, folder.resolve()}
    paths = (Path(value) for value in values if isinstance(value, str))
    return any(path.is_relative_to(place) for path in paths for place in places)


def _datasets_with_photos_in(folder: Path) -> list[Path]:
    found = []
    for other in list_datasets():
        with suppress(ParacapError):  # unfinished or damaged
            if other != folder and _reach((i.photo for i in Dataset.open(other).items), folder):
                found.append(other)
    return found


def _reads(run: Run, folder: Path) -> bool:
    """A saved run needs its starting checkpoint no more, and a starting one has no plan yet."""
    if run.folder == folder:
        return False
    try:
        plan = run.plan()
    except ParacapError:
        return _reach((word.split("=")[-1] for word in run.job.arguments()), folder)
    start = None if run.state_file.exists() else plan["init"]
    return _reach([plan["data"], start, *plan["settings"].values()], folder)


def busy_with(folder: Path) -> str:
    """Why the folder cannot be deleted now, or ""."""
    if Run(folder).is_active():
        return "It is running. Stop it first."
    for dataset in list_datasets():
        if (job := DetachedJob(dataset)).is_running() and _reach(job.arguments(), folder):
            return f"The data set {dataset.name} is being prepared from it. Cancel that first."
    active = [run for run in list_runs() if run.is_active()]
    places = [folder, *_datasets_with_photos_in(folder)] if active else []
    for run in active:
        if any(_reads(run, place) for place in places):
            return f"The run {run.folder.name} is reading it. Stop that first."
    return ""


def dependents(folder: Path) -> list[str]:
    """A sentence on each run and data set that loses something with the folder."""
    return [
        *(
            f"The data set {dataset.name} has photos there. Without them it trains only a model "
            "whose features it already holds, and its photos cannot be shown."
            for dataset in _datasets_with_photos_in(folder)
        ),
        *(
            f"The run {run.folder.name} cannot be resumed without it."
            + " Its model still works." * (run.folder / "last").exists()
            for run in list_runs()
            if _reads(run, folder)
        ),
    ]
