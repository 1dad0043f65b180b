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
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from core.support.errors import ParacapError
from core.support.storage import append_line, read_document, read_lines, write_text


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
        for scratch in self.folder.rglob(".*.part"):
            scratch.unlink()

    def request_stop(self) -> None:
        """The run saves and ends after its current step."""
        self.stop_file.touch()

    @contextmanager
    def claimed(self, wait: float = 2) -> Iterator[None]:
        """Hold the folder. The system lets go of it when the process ends, however it ends."""
        lock = FileLock(self.folder / ".lock", timeout=wait)
        try:
            lock.acquire()
        except Timeout as error:
            raise ParacapError(f"{self.folder}: another process is training this run") from error
        try:
            yield
        finally:
            lock.release()

    def status(self) -> str:
        """running, finished, stopped, failed, or interrupted (killed without a word)."""
        try:
            with self.claimed(wait=0):
                last = (self.log() or [{}])[-1].get("event")
        except ParacapError:
            return "running"
        return str(last) if last in ("finished", "stopped", "failed") else "interrupted"
