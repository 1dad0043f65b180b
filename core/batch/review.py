"""What people read and change in a stored batch. No change loses a text."""

from __future__ import annotations

import json
import re
import sqlite3
import uuid
from dataclasses import dataclass
from typing import Literal

from core.batch.store import (
    UNRATED,
    Batch,
    Ratings,
    Record,
    keep_version,
    ratings_of,
    row_of,
)
from core.formats.text import sentences
from core.selection.truth import DOUBTFUL_TRUTH
from core.support.errors import ParacapError

PAGE = 12

Key = tuple[float, int]  # a row's place in an order

GROUPS = {
    "all": "1",
    "open": "NOT approved",
    "approved": "approved",
    "doubtful": f"truth < {DOUBTFUL_TRUTH}",
    "edited": "text IS NOT original",
    "failed": "error != ''",
    "conflict": "id IN (SELECT id FROM versions WHERE origin = 'conflict')",
}
UNCHECKED = "unchecked AND todo = '' AND path IS NOT NULL"
UNWRITTEN = "text IS NULL AND todo = '' AND path IS NOT NULL"
_COUNTED = GROUPS | {
    "written": "text IS NOT NULL",
    "unchecked": UNCHECKED,
    "unwritten": UNWRITTEN,
    "to_write": "todo = 'write'",
    "to_check": "todo = 'check'",
}
_VERSIONS = 20  # shown; all are kept
_TOGETHER = 100  # replacements in one transaction, during which no edit can be saved


@dataclass(frozen=True)
class View:
    """Which rows, in which order. `find` is plain text, in a paragraph or a photo's name."""

    show: str = "all"
    order: Literal["name", "doubt"] = "name"
    find: str = ""
    match_case: bool = False
    whole_words: bool = False

    @property
    def pattern(self) -> re.Pattern[str]:
        text = re.escape(self.find)
        text = rf"(?<!\w){text}(?!\w)" if self.whole_words else text
        return re.compile(text, 0 if self.match_case else re.IGNORECASE)

    def condition(self, db: sqlite3.Connection) -> str:
        if self.show not in GROUPS:
            raise ParacapError(f"show must be one of {', '.join(GROUPS)}; got {self.show!r}")
        search = self.pattern.search
        db.create_function("found", 1, lambda text: bool(text and search(text)))
        return f"({GROUPS[self.show]})" + " AND (found(text) OR found(name))" * bool(self.find)


def counts(batch: Batch) -> dict[str, int]:
    sums = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in _COUNTED.values())
    with batch.opened() as db:
        found = dict(
            zip(_COUNTED, db.execute(f"SELECT {sums} FROM paragraphs").fetchone(), strict=True)
        )
        return found | {"replaced": db.execute("SELECT count(*) FROM replaced").fetchone()[0]}


def page(batch: Batch, view: View, after: Key | None = None, before: Key | None = None) -> Record:
    """The rows next to a key. An offset would skip some, since edits move rows out of a view."""
    rank = "truth" if view.order == "doubt" else "0.0"
    sign, direction = ("<", "DESC") if before else (">", "ASC")
    order = f"truth {direction}, " * (view.order == "doubt") + f"id {direction}"
    with batch.opened() as db:
        among = f"FROM paragraphs WHERE {view.condition(db)}"
        rows = db.execute(
            f"SELECT *, {rank} AS rank {among} AND ({rank}, id) {sign} (?, ?) "
            f"ORDER BY {order} LIMIT {PAGE}",
            before or after or (-1, 0),
        ).fetchall()
        listed = [_summary(row) | {"key": (row["rank"], row["id"])} for row in rows]
        listed.sort(key=lambda row: row["key"])
        total, offset, matches = db.execute(
            f"SELECT count(*), count(*) FILTER (WHERE ({rank}, id) < (?, ?)), "
            f"count(*) FILTER (WHERE {'found(text)' if view.find else 0}) {among}",
            listed[0]["key"] if listed else (-1, 0),
        ).fetchone()
    return {"rows": listed, "offset": offset, "total": total, "matches": matches}


def _summary(row: sqlite3.Row) -> Record:
    return {
        "id": row["id"],
        "name": row["name"],
        "approved": bool(row["approved"]),
        "edited": row["text"] != row["original"],
        "truth": None if row["truth"] == UNRATED else row["truth"],
        "is_doubtful": row["truth"] < DOUBTFUL_TRUTH,
        "error": row["error"],
    }


def _rated(text: str, ratings: Ratings) -> Record:
    truth, words = ratings.get(text, (None, []))
    is_doubtful = truth is not None and truth < DOUBTFUL_TRUTH
    return {"text": text, "truth": truth, "is_doubtful": is_doubtful, "words": words}


def paragraph(batch: Batch, number: int) -> Record:
    """With its sentences' truths, its other versions, and the unused candidates, truest first."""
    with batch.opened() as db:
        row, ratings = row_of(db, number), ratings_of(db, number)
        versions = db.execute(
            "SELECT text, origin, author FROM versions WHERE id = ? "
            f"ORDER BY origin = 'conflict' DESC, rowid DESC LIMIT {_VERSIONS}",
            [number],
        ).fetchall()
    record, own = json.loads(row["record"] or "{}"), sentences(batch.body(row["text"] or ""))
    unused = [
        _rated(one["text"], ratings) | {"verdict": one["verdict"]}
        for one in record.get("sentences", ())
        if one["text"] not in own
    ]
    return _summary(row) | {
        "text": row["text"],
        "has_photo": bool(row["path"]),
        "todo": row["todo"],
        "urgent": bool(row["urgent"]),
        "writings": row["writings"],
        "sentences": [_rated(sentence, ratings) for sentence in own],
        "candidates": sorted(unused, key=lambda one: -(one["truth"] or 0)),
        "versions": list(map(dict, versions)),
        "warnings": record["warnings"] if record and record["caption"] == row["text"] else [],
    }


def save(
    batch: Batch,
    number: int,
    text: str,
    base: str | None,
    author: str,
    serial: int = 0,
    settle: bool = False,
) -> bool:
    """Store an edit of the text `base`. False if another person changed that meanwhile: then theirs
    stands, and this one is kept as a conflict until someone `settle`s it.

    An author's saves may arrive twice or out of order; the highest `serial` counts.
    """
    with batch.opened(change=True) as db:
        row = row_of(db, number)
        if row["author"] == author:
            if serial < row["serial"]:
                return True
        elif row["text"] not in (base, text) and (
            row["text"] != row["original"] or row["approved"]
        ):
            db.execute(
                "DELETE FROM versions WHERE id = ? AND author = ? AND origin = 'conflict'",
                [number, author],
            )
            keep_version(db, number, text, "conflict", author)
            return False
        batch.put(db, row, text, author, serial)
        if row["text"] is None:  # its error told why it had no paragraph
            db.execute("UPDATE paragraphs SET error = '' WHERE id = ?", [number])
        if settle:
            db.execute(
                "UPDATE versions SET origin = iif(origin = 'offer', 'original', 'edit') "
                "WHERE id = ? AND origin IN ('conflict', 'offer')",
                [number],
            )
    return True


def approve(batch: Batch, number: int, seen: str | None, approved: bool = True) -> None:
    """Only the text that the person has `seen` can be approved."""
    with batch.opened(change=True) as db:
        row = row_of(db, number)
        if approved and row["text"] != seen:
            raise ParacapError(f"{row['name']}: its paragraph has just changed; read it again")
        if approved and not (seen or "").strip():
            raise ParacapError(f"{row['name']}: has no paragraph to approve")
        db.execute("UPDATE paragraphs SET approved = ? WHERE id = ?", [approved, number])


def replace(batch: Batch, view: View, by: str) -> int:
    """In every paragraph of the view. Returns how many changed."""
    if not view.find:
        raise ParacapError("there is nothing to find")
    author, pattern, last, changed = uuid.uuid4().hex, view.pattern, 0, 0
    while True:
        with batch.opened(change=True) as db:
            rows = db.execute(
                f"SELECT * FROM paragraphs WHERE id > ? AND {view.condition(db)} AND found(text) "
                f"ORDER BY id LIMIT {_TOGETHER}",
                [last],
            ).fetchall()
            for row in rows:
                if (text := pattern.sub(lambda _: by, row["text"])) != row["text"]:
                    if not changed:
                        db.execute("DELETE FROM replaced")
                    db.execute(
                        "REPLACE INTO replaced VALUES (?, ?, ?)", [row["id"], row["text"], text]
                    )
                    batch.put(db, row, text, author)
                    changed += 1
        if not rows:
            return changed
        last = rows[-1]["id"]


def undo_replace(batch: Batch) -> int:
    """Take back the last replacement, in the paragraphs that have not changed since."""
    author, changed = uuid.uuid4().hex, 0
    while True:
        with batch.opened(change=True) as db:
            steps = db.execute(f"SELECT * FROM replaced LIMIT {_TOGETHER}").fetchall()
            for number, former, text in steps:
                db.execute("DELETE FROM replaced WHERE id = ?", [number])
                if (row := row_of(db, number))["text"] == text:
                    batch.put(db, row, former, author)
                    changed += 1
        if not steps:
            return changed
