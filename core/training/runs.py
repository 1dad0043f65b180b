"""A run is a folder that any process may read while another trains in it.

run.json            task, data, starting checkpoint and settings
log.jsonl           one record for each report, validation and change of state
samples.jsonl       captions of a few validation photos, epoch by epoch
best/, last/        checkpoints
state.safetensors   full-precision weights and optimiser: what --resume reads
"""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from core.models.catalogue import CONFIG, runs_folder
from core.models.checkpoint import WEIGHTS
from core.support.detached import JOB_FILES, DetachedJob, last_message
from core.support.errors import ParacapError
from core.support.storage import append_line, read_document, read_lines, read_tensors, write_text

RUN_FILES = (
    *"run.json log.jsonl samples.jsonl state.safetensors STOP .lock .gate .process *.part".split(),
    *(f"{folder}/{name}" for folder in ("best", "last") for name in (CONFIG, WEIGHTS)),
    *JOB_FILES,
)
_CRITERIA = {
    "scst": ("highest", "CIDEr"),
    "language": ("highest", "accuracy"),
    "truth": ("highest", "AUC"),
}  # other tasks: the lowest loss


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def plan_file(self) -> Path:
        return self.folder / "run.json"

    @property
    def state_file(self) -> Path:
        return self.folder / "state.safetensors"

    @property
    def stop_file(self) -> Path:
        return self.folder / "STOP"

    @property
    def job(self) -> DetachedJob:
        """Its process, if a page started it."""
        return DetachedJob(self.folder)

    def plan(self) -> dict[str, Any]:
        return read_document(self.plan_file, "run")

    def log(self) -> list[dict[str, Any]]:
        return read_lines(self.folder / "log.jsonl")

    def samples(self) -> list[dict[str, Any]]:
        return read_lines(self.folder / "samples.jsonl")

    def record(self, event: str, **fields: Any) -> dict[str, Any]:
        entry = {"event": event, "time": round(time.time(), 2), **fields}
        append_line(self.folder / ("samples.jsonl" if event == "sample" else "log.jsonl"), entry)
        return entry

    def forget_after(self, step: int) -> None:
        """Drop what was logged after the last save; those steps are about to be taken again."""
        for name in ("log.jsonl", "samples.jsonl"):
            kept = [
                entry for entry in read_lines(self.folder / name) if entry.get("step", 0) <= step
            ]
            write_text(self.folder / name, "".join(json.dumps(entry) + "\n" for entry in kept))
        for folder in (self.folder, self.folder / "best", self.folder / "last"):
            for scratch in folder.glob(".*.part"):
                scratch.unlink()

    def request_stop(self) -> None:
        """The run saves and ends after its current step."""
        self.stop_file.touch()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder. The system lets go of it when the process ends, however it ends."""
        lock = FileLock(self.folder / ".lock", timeout=0)
        with FileLock(self.folder / ".gate"):
            try:
                lock.acquire()
            except Timeout as error:
                raise self.taken() from error
        try:
            yield
        finally:
            lock.release()

    def is_claimed(self) -> bool:
        """A look takes the lock for a moment. The gate hides that from trainers and other looks."""
        if not (self.folder / ".lock").exists():
            return False
        try:
            with FileLock(self.folder / ".gate"), FileLock(self.folder / ".lock", timeout=0):
                return False
        except Timeout:
            return True

    def taken(self) -> ParacapError:
        return ParacapError(f"{self.folder}: another process is training this run")

    def is_active(self) -> bool:
        return self.job.is_running() or self.is_claimed()

    def status(self) -> str:
        """starting, running, finished, stopped, failed, or interrupted (killed without a word)."""
        return self.outcome()[0]

    def outcome(self) -> tuple[str, str]:
        """The status, and why the latest attempt failed, if it did."""
        job, state = self.job, self.job.state()
        if self.is_claimed():
            return "running", ""
        last = (self.log() or [{}])[-1]
        if state in ("running", "cancelling"):
            return "running" if last.get("time", 0) > job.began() else "starting", ""
        # An attempt that ends before it has claimed the folder may not write in the log.
        if state in ("failed", "cancelled", "interrupted") and job.ended() > last.get("time", 0):
            return state.replace("cancelled", "stopped"), job.failure() * (state == "failed")
        if last.get("event") in ("finished", "stopped", "failed"):
            return last["event"], last.get("error", "")
        if not self.plan_file.exists() and (said := job.output()):
            return "failed", last_message(said)
        return "interrupted", ""

    def best(self) -> dict[str, Any]:
        """The validation of the checkpoint in `best/`; empty if it has had none."""
        path = self.folder / "best" / WEIGHTS
        notes = read_tensors(path, "checkpoint", notes_only=True)[1] if path.exists() else {}
        return dict((notes.get("history") or [{}])[-1])

    def about_best(self) -> str:
        """Which epoch the run's name stands for, and why."""
        if not (self.folder / "best" / WEIGHTS).exists():
            return ""
        if not (best := self.best()):
            return "Best: the last whole epoch, since the val split has nothing to validate on."
        end, name = _CRITERIA.get(self.plan()["task"], ("lowest", "loss"))
        return (
            f"Best: epoch {best['epoch']:g}, with the {end} validation {name} ({best[name]:.4g})."
        )


def list_runs() -> list[Run]:
    """Those in paracap's home, the latest started first."""
    began = {}
    for run in map(Run, runs_folder().glob("*")):
        marks = (run.plan_file, run.folder / ".console")
        with suppress(FileNotFoundError):  # it is being deleted
            if mark := next(filter(Path.is_file, marks), None):
                began[run] = max(run.job.began(), mark.stat().st_mtime)
    return sorted(began, key=began.__getitem__, reverse=True)
