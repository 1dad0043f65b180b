"""What a batch's worker is asked to do, and keeping a worker at it.

Requests lie in the store, so none is lost with a process. One that a person waits for is `urgent`:
it goes first, and is served even in a batch that was cancelled.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from core.batch.review import UNCHECKED, UNWRITTEN
from core.batch.store import Batch, Record, fact, note, row_of
from core.support.detached import DetachedJob
from core.support.errors import ParacapError

Task = Literal["write", "check"]

_KILLS = 3  # in a row, with nothing done in between: the system may be out of memory


def waiting(batch: Batch, urgent: bool, task: Task, most: int) -> list[sqlite3.Row]:
    with batch.opened() as db:
        if not urgent and fact(db, "paused"):
            return []
        return db.execute(
            "SELECT * FROM paragraphs WHERE todo != '' AND urgent = ? AND todo = ? "
            "ORDER BY id LIMIT ?",
            [urgent, task, most],
        ).fetchall()


def has_work(batch: Batch) -> bool:
    with batch.opened() as db:
        query = "SELECT 1 FROM paragraphs WHERE todo != '' AND (urgent OR ?) LIMIT 1"
        return bool(db.execute(query, [not fact(db, "paused")]).fetchone())


@dataclass(frozen=True)
class Foreman:
    batch: Batch
    options: Sequence[str] = ()  # the worker's --device and --plugin

    @property
    def job(self) -> DetachedJob:
        return DetachedJob(self.batch.folder)

    def _start(self) -> None:
        self.job.start([str(self.batch.folder.absolute()), *self.options], "core.batch.worker")

    def _asked(self) -> None:
        self.batch.note(kills=0)
        if has_work(self.batch):
            self._start()

    def wake(self) -> Record:
        """Start a worker if there is work and none runs, unless the last one failed.

        Returns the state (working, cancelled, failed or idle), and the reason of a failure.
        """
        if not has_work(self.batch):
            return {"state": "cancelled" if self.batch.fact("paused") else "idle", "failure": ""}
        state = self.job.state()
        if state == "interrupted":
            with self.batch.opened(change=True) as db:
                if fact(db, "last_killed") != (began := self.job.began()):
                    note(db, kills=(fact(db, "kills") or 0) + 1, last_killed=began)
                state = "failed" if fact(db, "kills") >= _KILLS else state
        if state == "failed":
            return {"state": state, "failure": self.job.failure()}
        if state not in ("running", "cancelling"):
            self._start()
        return {"state": "working", "failure": ""}

    def cancel(self) -> None:
        """All that is written stays."""
        with self.batch.opened(change=True) as db:
            note(db, paused=True)
            db.execute("UPDATE paragraphs SET urgent = 0 WHERE urgent")
        self.job.cancel()

    def resume(self) -> None:
        self.batch.note(paused=False)
        self._asked()

    def dismiss(self) -> None:
        """End a worker that only waits for more requests."""
        if self.job.is_running() and not has_work(self.batch):
            self.job.cancel()

    def ask(self, task: Task, number: int) -> None:
        with self.batch.opened(change=True) as db:
            if not (row := row_of(db, number))["path"]:
                raise ParacapError(f"{row['name']}: has no photo")
            db.execute(
                "UPDATE paragraphs SET todo = iif(todo = 'write', todo, ?), urgent = 1 WHERE id = ?",
                [task, number],
            )
        self._asked()

    def ask_all(self, task: Task) -> None:
        """Write the paragraphs that are missing, or check those with an unchecked sentence."""
        with self.batch.opened(change=True) as db:
            lacking = UNWRITTEN if task == "write" else UNCHECKED
            db.execute(f"UPDATE paragraphs SET todo = ? WHERE {lacking}", [task])
        self.resume()
