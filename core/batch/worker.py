"""The process that writes and checks a stored batch, by the code of `caption` and `check`.

Each result is stored as it comes, so a worker that is killed loses only the photo at hand.
"""

from __future__ import annotations

import json
import sqlite3
import time
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from core.batch.audit import audit
from core.batch.files import caption_files
from core.batch.store import Batch, Record, keep_version, note, row_of, valid
from core.batch.tasks import has_work, waiting
from core.formats.collections import Entry
from core.pipeline import Pipeline
from core.selection.checker import Checker
from core.settings import Settings
from core.support import plugins

_TOGETHER = 64  # photos in one call
_LINGER = 120  # seconds that the models stay loaded after a person's request
_SEEDLESS = ("greedy", "beam")


def keep_record(batch: Batch, asked: sqlite3.Row, record: Record) -> None:
    """A new paragraph replaces only the model's own. Beside a person's, it is an offer."""
    number, is_checked = asked["id"], batch.plan.check
    with batch.opened(change=True) as db:
        note(db, kills=0)
        if (row := row_of(db, number))["writings"] != asked["writings"]:
            return  # it was urgent, and has been written meanwhile
        if "caption" in record:
            text, pool = valid(record["caption"]), record["sentences"]
            is_models = row["text"] == row["original"] != row["filed"] and not row["approved"]
            if is_models or not row["text"]:
                batch.put(db, row, text, f"model {row['writings']}")
                db.execute("UPDATE paragraphs SET original = text WHERE id = ?", [number])
            elif text != row["text"]:
                keep_version(db, number, text, "offer")
            kept = {name: record[name] for name in ("caption", "settings", "warnings")}
            verdicts = {one["text"]: one["verdict"] for one in pool}
            kept["sentences"] = [{"text": t, "verdict": why} for t, why in verdicts.items()]
            db.execute("INSERT OR IGNORE INTO details (id) VALUES (?)", [number])
            db.execute("UPDATE details SET record = ? WHERE id = ?", [json.dumps(kept), number])
            rated = [one for one in pool if one["truth"] is not None]
            batch.rate(db, number, {one["text"]: (one["truth"], one["doubtful"]) for one in rated})
        goes_on = "caption" in record and is_checked and row_of(db, number)["unchecked"]
        db.execute(
            "UPDATE paragraphs SET error = ?, writings = writings + ?, todo = ?, "
            "urgent = urgent AND ? WHERE id = ?",
            [
                valid(record.get("error", "")),
                "caption" in record,
                "check" * goes_on,
                goes_on,
                number,
            ],
        )


class Worker:
    def __init__(self, batch: Batch, device: str | None = None) -> None:
        self._batch, self._device = batch, device
        self.last_request = -float("inf")

    @cached_property
    def _pipeline(self) -> Pipeline:
        return Pipeline(self._batch.plan.model, self._device)

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self._batch.plan.settings.get("checker"), self._device)

    def _settings(self, writings: int) -> Settings:
        """A photo's next paragraph has the next seed, and is sampled if the method reads none."""
        settings = self._pipeline.settings(**self._batch.plan.settings)
        method = "sample" if writings and settings.method in _SEEDLESS else settings.method
        return replace(settings, method=method, seed=(settings.seed + writings) % 2**32)

    def run(self) -> None:
        """Until nothing is left. All is written before the rest is checked."""
        while has_work(self._batch):
            self._serve_requests()
            rows = waiting(self._batch, False, "write", _TOGETHER)
            if rows := [row for row in rows if row["writings"] == rows[0]["writings"]]:
                for row, record in zip(rows, self._written(rows), strict=True):
                    keep_record(self._batch, row, record)
                    self._serve_requests()
            else:
                for row in waiting(self._batch, False, "check", 1):
                    self._check(row)

    def _serve_requests(self) -> None:
        while True:
            if rows := waiting(self._batch, True, "write", 1):
                [record] = self._written(rows)
                keep_record(self._batch, rows[0], record)
            elif rows := waiting(self._batch, True, "check", 1):
                self._check(rows[0])
            else:
                return
            self.last_request = time.monotonic()

    def _written(self, rows: Sequence[sqlite3.Row]) -> Iterator[Record]:
        files = [(row["name"], self._batch.photo(row) or b"") for row in rows]
        return caption_files(self._pipeline, files, self._settings(rows[0]["writings"]))

    def _check(self, row: sqlite3.Row) -> None:
        batch, name = self._batch, row["name"]
        entry = Entry(name, (batch.body(row["text"] or ""),), batch.photo(row))
        found = audit([(name, entry)], self._checker, str(batch.folder))
        rated = [one for caption in found.captions for one in caption["sentences"]]
        with batch.opened(change=True) as db:
            note(db, kills=0)
            batch.rate(db, row["id"], {s["text"]: (s["truth"], s["doubtful"]) for s in rated})
            db.execute(  # one that was edited meanwhile is checked again
                "UPDATE paragraphs SET todo = '', urgent = 0, error = ? "
                "WHERE id = ? AND todo = 'check' AND text IS ?",
                [valid("".join(one["error"] for one in found.errors)), row["id"], row["text"]],
            )


def main() -> None:
    parser = ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device")
    parser.add_argument("--plugin", action="append", default=[])
    args = parser.parse_args()
    plugins.load_installed()
    for name in args.plugin:
        plugins.load_plugin(name)
    worker = Worker(Batch(args.folder), args.device)
    worker.run()
    while time.monotonic() - worker.last_request < _LINGER:
        time.sleep(0.3)
        worker.run()


if __name__ == "__main__":
    main()
