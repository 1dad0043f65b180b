"""Checking captions that exist: one failure stops no other, and a stopped run goes on."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from core.formats.collections import Entry
from core.formats.photos import Photo, load_photo
from core.formats.text import sentences
from core.selection.checker import Checker
from core.selection.truth import DOUBTFUL_TRUTH
from core.support.errors import ModelError, ParacapError, SettingError
from core.support.journal import Journal
from core.support.progress import Progress, silent, tracked
from core.support.storage import digest_of, home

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


def _captions(
    photo: Photo, paragraphs: Sequence[str], checker: Checker, journal: Journal
) -> list[Record]:
    """All of a photo's captions, in one pass."""
    texts = [sentence for paragraph in paragraphs for sentence in sentences(paragraph)]
    if (key := digest_of(json.dumps([photo.digest, texts]).encode())) not in journal:
        journal[key] = checker.rate(photo, texts)
    rated = {
        text: {"text": text, "truth": truth, "doubtful": doubtful}
        for text, (truth, doubtful) in zip(texts, journal[key], strict=True)
    }
    return [
        {"caption": paragraph, "sentences": [rated[text] for text in sentences(paragraph)]}
        for paragraph in paragraphs
        if sentences(paragraph)
    ]


def audit(
    named: Sequence[tuple[str, Entry]], checker: Checker, place: str, progress: Progress = silent
) -> Audit:
    """Ratings are kept on disk, under the `place` of the captions, until the checker has failed
    at no photo. They go by content, so a caption that was edited meanwhile is checked again."""
    journal = Journal(home() / "unfinished", ("check", checker.identity, place))
    found, is_whole = Audit(checker.name), True
    for name, entry in tracked(named, "Checking", progress):
        photo = None
        try:
            if entry.photo is None:
                raise ParacapError("has a caption, but no photo; --photos names their folder")
            photo = load_photo(entry.photo, name)
            captions = _captions(photo, entry.paragraphs, checker, journal)
            found.captions += [{"image": name} | caption for caption in captions]
        except (SettingError, ModelError):  # every photo would fail alike
            raise
        except ParacapError as error:
            is_whole = is_whole and photo is None
            cause = str(error).removeprefix(f"{name}: ")
            found.errors.append({"image": name, "error": f"{name}: {cause}"})
    if is_whole:
        journal.path.unlink(missing_ok=True)
    found.captions.sort(key=lambda caption: min(one["truth"] for one in caption["sentences"]))
    return found
