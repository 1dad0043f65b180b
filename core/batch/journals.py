"""The records of a run that has not ended, kept so that the same call goes on where it was."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from core.pipeline import Pipeline
from core.selection.results import ScoredSentence
from core.settings import Settings
from core.support.journal import Journal, journal_name
from core.support.storage import home
from core.support.team import Team

Record = dict[str, Any]


class Unfinished:
    """A journal for each photo's content, so that others may be added, renamed or deleted."""

    def __init__(self, pipeline: Pipeline, settings: Settings, names: Sequence[str]) -> None:
        self._folder, self._identity = home() / "unfinished", pipeline.identity(settings)
        # Release 0.1 kept one journal for the whole list of names.
        former = ("0.1.0", pipeline.name, pipeline.revision, settings.identity, list(names))
        self._former, self._settings = Journal(self._folder, former), settings
        self._paths: set[Path] = {self._former.path}

    def _journal(self, digest: str) -> Journal:
        journal = Journal(self._folder, (*self._identity, digest))
        self._paths.add(journal.path)
        return journal

    def lookout(self, team: Team) -> Callable[[str], bool]:
        """Whether the leader has a digest's record. Others cannot see its disk, and get a list."""
        if team.size == 1:
            return lambda digest: digest in self._journal(digest) or digest in self._former

        def listing() -> tuple[Any, list[str], list[str]]:
            names = [path.name for path in self._folder.glob("*.jsonl")]
            return json.loads(json.dumps(self._identity, default=repr)), names, list(self._former)

        identity, names, former = team.agreed(listing)
        known = {*names, *former}
        return lambda digest: digest in known or journal_name([*identity, digest]) in known

    def get(self, digest: str) -> Record | None:
        journal = self._journal(digest)
        if digest in journal:
            return dict(journal[digest])
        return self._completed(self._former[digest]) if digest in self._former else None

    def _completed(self, record: Record) -> Record:
        """With the fields that records have gained. Its words' attention was never stored."""
        blank = ScoredSentence(0, 0, "").record()
        gained = {"words": record.get("words", []), "warnings": record.get("warnings", [])}
        return (
            record
            | gained
            | {
                "settings": record["settings"] | self._settings.as_dict(),
                "sentences": [blank | sentence for sentence in record["sentences"]],
            }
        )

    def keep(self, digest: str, record: Record) -> None:
        self._journal(digest)[digest] = record

    def forget(self) -> None:
        for path in self._paths:
            path.unlink(missing_ok=True)
