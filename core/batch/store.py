"""A stored batch: one SQLite file, which a worker and any number of people change at once.

batch.sqlite   the plan, a row for each paragraph, and every text that a row has had
photos/        what was uploaded; other photos stay where they are

Each call is a transaction on a connection of its own, so threads and processes share nothing.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from core.formats.text import sentences
from core.settings import Settings
from core.support.detached import JOB_FILES
from core.support.errors import ParacapError, first_line
from core.support.storage import check_stamp, home, stamp

DATABASE, UPLOADS = "batch.sqlite", "photos"
BATCH_FILES = (f"{DATABASE}*", f"{UPLOADS}/*", *JOB_FILES)
UNRATED = 2.0  # in place of a truth, so that these rows sort last

Record = dict[str, Any]
Ratings = dict[str, tuple[float, list[str]]]  # for a sentence: its truth, and the words in doubt

_SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE paragraphs (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    path BLOB,                            -- of the photo; relative if it was uploaded
    image_id INTEGER,                     -- as a caption file gave it
    split TEXT NOT NULL,
    text TEXT,                            -- as it stands now
    original TEXT,                        -- as the model or the file gave it
    filed TEXT,                           -- as last read from a file, or written to one
    author TEXT NOT NULL DEFAULT '',      -- of the last change, and the number of that change
    serial INTEGER NOT NULL DEFAULT 0,
    approved INTEGER NOT NULL DEFAULT 0,
    truth REAL NOT NULL DEFAULT {UNRATED}, -- of its most doubtful sentence
    unchecked INTEGER NOT NULL,           -- whether a sentence has no truth
    error TEXT NOT NULL,
    todo TEXT NOT NULL,                   -- for the worker: write, check, or nothing
    urgent INTEGER NOT NULL DEFAULT 0,    -- someone waits for it
    writings INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX by_truth ON paragraphs (truth, id);
CREATE INDEX by_todo ON paragraphs (urgent, todo) WHERE todo != '';
CREATE TABLE details (id INTEGER PRIMARY KEY, record TEXT, ratings TEXT NOT NULL DEFAULT '{{}}');
CREATE TABLE versions (
    id INTEGER NOT NULL,
    text TEXT NOT NULL,
    origin TEXT NOT NULL,                 -- original, edit, offer (the worker's) or conflict
    author TEXT NOT NULL,
    UNIQUE (id, text)
);
CREATE TABLE replaced (id INTEGER PRIMARY KEY, former TEXT NOT NULL, text TEXT NOT NULL);
"""
_CHUNK = 200  # rows in memory at once


def batches_folder() -> Path:
    return home() / "batches"


def valid(text: str) -> str:
    """SQLite takes only Unicode, which a file's name need not be."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


@dataclass(frozen=True)
class Plan:
    model: str
    settings: dict[str, Any]
    check: bool = True  # whether the worker rates every sentence that has no truth yet
    source: str = ""  # the folder or the caption file, unless the photos were uploaded
    key: str = field(default_factory=lambda: uuid.uuid4().hex)  # a name may be used again
    created: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Start:
    """A row as a batch begins. With neither text nor error, the worker writes its paragraph."""

    name: str
    photo: Path | None
    text: str | None = None
    error: str = ""
    split: str = ""
    image_id: int | None = None


@dataclass
class Intake:
    rows: list[Start]
    notes: list[str] = field(default_factory=list)  # how the source was read, and what was left out


@dataclass(frozen=True)
class Batch:
    folder: Path

    @classmethod
    def create(cls, folder: Path, plan: Plan, intake: Callable[[Path], Intake]) -> Batch:
        """Whole or not at all. `intake` is given the folder in which to put any uploads."""
        taken = ParacapError(f"{folder.name}: a batch has this name; choose another")
        if folder.exists():
            raise taken
        scratch = folder.absolute().with_name(f".{plan.key}")
        scratch.mkdir(parents=True)
        try:
            _fill(scratch.resolve(), plan, intake(scratch.resolve() / UPLOADS))
            if folder.exists():
                raise taken
            scratch.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        return cls(folder)

    @classmethod
    def all(cls) -> list[Batch]:
        """The last one changed first."""
        files = batches_folder().glob(f"[!.]*/{DATABASE}")
        return [cls(file.parent) for file in sorted(files, key=os.path.getmtime, reverse=True)]

    @contextmanager
    def opened(self, change: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. With `change`, no one else writes between its reads and its writes."""
        file = self.folder.absolute() / DATABASE
        if not file.is_file():
            raise ParacapError(f"{self.folder.name}: no such batch; it may have been deleted")
        try:
            connection = sqlite3.connect(f"{file.as_uri()}?mode=rw", 60, uri=True)
            with closing(connection) as db, db:
                db.row_factory = sqlite3.Row
                db.execute("BEGIN IMMEDIATE" if change else "BEGIN")
                check_stamp(fact(db, "stamp"), "batch", file)
                yield db
        except sqlite3.Error as error:
            raise ParacapError(f"{file}: cannot use this batch ({first_line(error)})") from error

    @cached_property
    def plan(self) -> Plan:
        return Plan(**self.fact("plan"))

    @cached_property
    def frame(self) -> tuple[str, str]:
        fixed = {name: self.plan.settings.get(name) for name in ("prefix", "suffix")}
        return Settings().updated(fixed).frame

    def body(self, text: str) -> str:
        """Without prefix and suffix, which say nothing of the photo."""
        before, after = self.frame
        return text.removeprefix(before).removesuffix(after)

    def fact(self, name: str) -> Any:
        with self.opened() as db:
            return fact(db, name)

    def note(self, **facts: Any) -> None:
        with self.opened(change=True) as db:
            note(db, **facts)

    def rows(self, where: str = "1") -> Iterator[sqlite3.Row]:
        """In order, each with its `record`. No lock is held while the caller works."""
        query = (
            "SELECT paragraphs.*, record FROM paragraphs LEFT JOIN details USING (id) "
            f"WHERE id > ? AND ({where}) ORDER BY id LIMIT {_CHUNK}"
        )
        last = 0
        while True:
            with self.opened() as db:
                chunk = db.execute(query, [last]).fetchall()
            if not chunk:
                return
            yield from chunk
            last = chunk[-1]["id"]

    def photos_under(self, folder: Path) -> bool:
        """Whether it points to a photo there."""
        start = os.fsencode(os.path.join(folder.resolve(), ""))
        with self.opened() as db:
            query = "SELECT 1 FROM paragraphs WHERE substr(path, 1, ?) = ? LIMIT 1"
            return bool(db.execute(query, [len(start), start]).fetchone())

    def photo(self, row: sqlite3.Row) -> Path | None:
        return self.folder.absolute() / os.fsdecode(row["path"]) if row["path"] else None

    def put(
        self, db: sqlite3.Connection, row: sqlite3.Row, text: str, author: str, serial: int = 0
    ) -> None:
        """The one way in which a paragraph changes. Another author's text is kept as a version."""
        if row["text"] and row["text"] != text and (row["author"] != author or not author):
            origin = "original" if row["text"] == row["original"] else "edit"
            keep_version(db, row["id"], row["text"], origin)
        db.execute("DELETE FROM versions WHERE id = ? AND text = ?", [row["id"], text])
        db.execute(
            "UPDATE paragraphs SET text = ?, author = ?, serial = ? WHERE id = ?",
            [text, author, serial, row["id"]],
        )
        self.rate(db, row["id"], {})

    def rate(self, db: sqlite3.Connection, number: int, more: Ratings) -> None:
        """Add ratings, and bring the row's truth up to date with them and with its text."""
        known = ratings_of(db, number) | more
        if more:
            db.execute("INSERT OR IGNORE INTO details (id) VALUES (?)", [number])
            db.execute("UPDATE details SET ratings = ? WHERE id = ?", [json.dumps(known), number])
        own = sentences(self.body(row_of(db, number)["text"] or ""))
        truths = [known[sentence][0] for sentence in own if sentence in known]
        db.execute(
            "UPDATE paragraphs SET truth = ?, unchecked = ? WHERE id = ?",
            [min(truths, default=UNRATED), len(truths) < len(own), number],
        )


def _fill(folder: Path, plan: Plan, intake: Intake) -> None:
    def values(rows: Iterable[Start]) -> Iterator[Record]:
        for row in rows:
            photo = row.photo and row.photo.absolute()
            if photo and photo.is_relative_to(folder):
                photo = photo.relative_to(folder)
            todo = "check" * plan.check if row.text else "write" * (not row.error)
            yield vars(row) | {
                "name": valid(row.name),
                "error": valid(row.error),
                "path": photo and os.fsencode(photo),
                "todo": todo if photo else "",
            }

    with closing(sqlite3.connect(folder / DATABASE)) as db, db:
        db.executescript(f"BEGIN; {_SCHEMA}")
        note(db, stamp=stamp("batch"), plan=asdict(plan), notes=list(map(valid, intake.notes)))
        db.executemany(
            "INSERT INTO paragraphs (name, path, image_id, split, text, original, filed, unchecked,"
            " error, todo) VALUES (:name, :path, :image_id, :split, :text, :text, :text,"
            " :text IS NOT NULL, :error, :todo)",
            values(intake.rows),
        )


def fact(db: sqlite3.Connection, name: str) -> Any:
    found = db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
    return found and json.loads(found[0])


def note(db: sqlite3.Connection, **facts: Any) -> None:
    db.executemany(
        "REPLACE INTO facts VALUES (?, ?)",
        [(name, json.dumps(value)) for name, value in facts.items()],
    )


def row_of(db: sqlite3.Connection, number: int) -> sqlite3.Row:
    query = "SELECT paragraphs.*, record FROM paragraphs LEFT JOIN details USING (id) WHERE id = ?"
    row: sqlite3.Row | None = db.execute(query, [number]).fetchone()
    if row is None:
        raise ParacapError(f"this batch has no paragraph {number}")
    return row


def ratings_of(db: sqlite3.Connection, number: int) -> Ratings:
    found = db.execute("SELECT ratings FROM details WHERE id = ?", [number]).fetchone()
    return dict(json.loads(found[0])) if found else {}


def keep_version(
    db: sqlite3.Connection, number: int, text: str, origin: str, author: str = ""
) -> None:
    db.execute("REPLACE INTO versions VALUES (?, ?, ?, ?)", [number, text, origin, author])
