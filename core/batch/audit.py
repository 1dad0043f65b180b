"""Checking captions that exist: one failure stops no other, and a stopped run goes on."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from core.batch.files import failure
from core.formats.collections import Entry
from core.formats.photos import Photo, load_photo
from core.formats.text import sentences
from core.kernels.memory import Halving, fitting, photos_together
from core.selection.checker import Checker
from core.selection.truth import DOUBTFUL_TRUTH, is_outside
from core.support.errors import ParacapError
from core.support.flow import Done, Job
from core.support.journal import Journal
from core.support.progress import Progress, silent
from core.support.storage import digest_of, home
from core.support.team import ALONE, Team

Record = dict[str, Any]


@dataclass
class Audit:
    checker: str
    captions: list[Record] = field(default_factory=list)  # the most doubtful sentence's first
    errors: list[Record] = field(default_factory=list)

    def record(self) -> Record:
        """What `check --format json` prints."""
        truths = [one["truth"] for caption in self.captions for one in caption["sentences"]]
        return {
            "checker": self.checker,
            "doubt": 100 * (1 - sum(truths) / len(truths)) if truths else None,
            "sentences": len(truths),
            "doubtful": sum(truth < DOUBTFUL_TRUTH for truth in truths),
            "checked": self.captions,
            "errors": self.errors,
        }


def _captions(paragraphs: Sequence[str], ratings: Sequence[Any]) -> list[Record]:
    rated = {
        text: {"text": text, "truth": truth, "doubtful": list(doubtful)}
        for text, (truth, doubtful) in zip(_texts(paragraphs), ratings, strict=True)
    }
    return [
        {"caption": paragraph, "sentences": [rated[text] for text in sentences(paragraph)]}
        for paragraph in paragraphs
        if sentences(paragraph)
    ]


def _texts(paragraphs: Sequence[str]) -> list[str]:
    return [sentence for paragraph in paragraphs for sentence in sentences(paragraph)]


class _Question(NamedTuple):
    """All of a photo's captions, for one pass."""

    key: str
    photo: Photo
    texts: list[str]


def audit(
    named: Sequence[tuple[str, Entry]],
    checker: Checker,
    place: str,
    progress: Progress = silent,
    team: Team = ALONE,
    concurrency: int = 1,
) -> Audit:
    """Ratings are kept on disk, under the `place` of the captions, until the checker has failed
    at no photo. They go by content, so a caption that was edited meanwhile is checked again.

    In a team, only the leader's audit is filled.
    """
    journal = Journal(home() / "unfinished", ("check", checker.identity, place))
    device = checker.device
    kept = {key: journal[key] for key in journal} if team.leads else {}
    known = set(team.agreed(lambda: list(kept)))

    # A result has a `key` if the photo could be read; then `ratings` or `error`, unless it is kept.
    def load(one: tuple[str, Entry]) -> _Question | Done:
        name, entry = one
        try:
            if entry.photo is None:
                raise ParacapError("has a caption, but no photo; --photos names their folder")
            photo, texts = load_photo(entry.photo, name), _texts(entry.paragraphs)
        except ParacapError as error:
            return Done({"error": failure(name, error)})
        key = digest_of(json.dumps([photo.digest, texts]).encode())
        return Done({"key": key}) if key in known else _Question(key, photo, texts)

    def rate(questions: Sequence[_Question]) -> None:
        checker.rate_many([(photo, texts) for _, photo, texts in questions])

    def finish(question: _Question) -> Record:
        key, photo, texts = question
        try:
            with fitting(photo.name, device):
                return {"key": key, "ratings": checker.rate(photo, texts)}
        except ParacapError as error:
            return {"key": key, "error": failure(photo.name, error)}

    def keep(result: Record) -> None:
        if "ratings" in result:
            journal[result["key"]] = result["ratings"]

    identity = [(name, entry.paragraphs) for name, entry in named], checker.name
    size, ahead = 1 if is_outside(checker.name) else photos_together(device), Halving(rate, device)
    job = Job("Checking", named, identity, size, load, ahead, finish, keep, concurrency)
    found, is_whole = Audit(checker.name), True
    for at, result in enumerate(job.results(progress, team)):
        name, entry = named[at]
        if "error" in result:
            is_whole = is_whole and "key" not in result
            found.errors.append({"image": name, "error": result["error"]})
        else:
            ratings = result["ratings"] if "ratings" in result else kept[result["key"]]
            found.captions += [{"image": name} | c for c in _captions(entry.paragraphs, ratings)]
    if is_whole and team.leads:
        journal.path.unlink(missing_ok=True)
    found.captions.sort(key=lambda caption: min(one["truth"] for one in caption["sentences"]))
    return found
