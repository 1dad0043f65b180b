"""Photo in, explained caption out: the one entry point of commands and pages.

    photo → features → candidates → scored sentences → caption

Each stage is cached under only the settings that it reads. So a new threshold only selects again,
and a new α never encodes the photo again.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from core.datasets.subjects import PhotoSubject, Subject
from core.decoding.paragraph import Paragraph, Word
from core.formats.photos import PhotoSource, load_photo
from core.kernels.devices import pick_device
from core.selection.judge import load_judge
from core.selection.results import ScoredSentence, Selection
from core.settings import DEFAULT_MODEL, SELECTORS, Settings, resolve
from core.sources.request import Request
from core.sources.writer import load_writer
from core.support.errors import ParacapError, SettingError
from core.support.progress import Progress, batches, silent


@dataclass(frozen=True)
class Caption:
    text: str
    settings: Settings
    image: str | None = None
    model: str | None = None
    selection: Selection | None = field(default=None, repr=False)
    candidates: tuple[Paragraph, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.text

    @property
    def sentences(self) -> tuple[ScoredSentence, ...]:
        """Every candidate sentence with its scores; empty for a method that selects nothing."""
        return self.selection.sentences if self.selection else ()

    @property
    def words(self) -> tuple[Word, ...]:
        """The paragraph's words, each with its attention and the word that it displaced."""
        if self.selection is None or not self.candidates:
            return self.candidates[0].words if self.candidates else ()
        found, offset = [], 0
        for sentence in self.selection.chosen:
            source = self.candidates[sentence.candidate]
            start = source.text.find(sentence.text)
            inside = [w for w in source.words if 0 <= start <= w.start < start + len(sentence.text)]
            found += [replace(word, start=word.start - start + offset) for word in inside]
            offset += len(sentence.text) + 1
        return tuple(found)

    def record(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return ({"image": self.image} if self.image else {}) | {
            "caption": self.text,
            "settings": ({"model": self.model} if self.model else {}) | self.settings.as_dict(),
            "sentences": [dataclasses.asdict(sentence) for sentence in self.sentences],
        }


class Pipeline:
    """Captions photos with one model. Cheap to make again, and safe to share among threads."""

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        device: str | None = None,
        base_url: str | None = None,
    ) -> None:
        self.name, self.device = str(model), pick_device(device)
        self._writer = load_writer(model, self.device, base_url)
        self.source = self._writer.source
        self.revision, self.model = self.source.revision, self.source.model

    def settings(self, **changes: Any) -> Settings:
        """The model's defaults, with the changes that are not None."""
        return resolve(self.source.defaults, changes)

    def caption(self, photo: PhotoSource, **settings: Any) -> Caption:
        """`photo` is a path, a file's bytes or a Pillow image."""
        chosen = self.settings(**settings)
        return self.run(PhotoSubject.of(load_photo(photo), self.device), chosen)

    def run(
        self, subject: Subject, settings: Settings, on_text: Callable[[str], None] | None = None
    ) -> Caption:
        """`on_text` hears one paragraph as it grows, and may raise to cancel."""
        [candidates] = self._writer.write([subject], [Request.of(settings)], on_text).values()
        if settings.method not in SELECTORS:
            return Caption(candidates[0].text, settings, subject.name, self.name, None, candidates)
        selection = load_judge(self.device).choose([c.text for c in candidates], settings, subject)
        return Caption(selection.text, settings, subject.name, self.name, selection, candidates)

    def write_ahead(
        self, subject: Subject, variants: Sequence[Settings], on_text: Callable[[str], None]
    ) -> None:
        """Fill the cache for several calls of `run`, in one search where that changes no result."""
        requests = [Request.of(settings) for settings in variants]
        for together in [requests] if self.source.shares_searches else [[r] for r in requests]:
            self._writer.write([subject], together, on_text)

    def search_identity(self, settings: Settings) -> str:
        """All that a photo's candidates depend on, as a key for caches on disk."""
        return f"{self.source.identity} {Request.of(settings).identity}"

    def is_written(self, subject: Subject, settings: Settings) -> bool:
        """Whether `run` would find its candidates in the cache."""
        return self._writer.has(subject, Request.of(settings))

    def batched(
        self, subjects: Sequence[Subject], settings: Settings, progress: Progress = silent
    ) -> Iterator[tuple[Subject, list[str]]]:
        """Each subject with its candidates' text. Several photos share a search, which is faster."""
        request = Request.of(settings)
        for batch in batches(subjects, self.source.batch_size(request), "Captioning", progress):
            written = self._writer.write(batch, [request])
            for subject in batch:
                yield subject, [paragraph.text for paragraph in written[subject.digest, request]]

    def run_many(
        self, subjects: Sequence[Subject], settings: Settings, progress: Progress = silent
    ) -> Iterator[Caption]:
        return (
            self.run(subject, settings) for subject, _ in self.batched(subjects, settings, progress)
        )


def select(
    candidates: Sequence[str],
    photo: PhotoSource | None = None,
    device: str | None = None,
    **settings: Any,
) -> Caption:
    """Build a paragraph from any system's candidate paragraphs. With a photo, RS is reported too."""
    chosen, where = resolve({}, settings), pick_device(device)
    if isinstance(candidates, str):
        raise SettingError("candidates must be a list of paragraphs, not one string")
    if odd := [text for text in candidates if not isinstance(text, str)]:
        raise SettingError(f"each candidate must be text; got {odd[0]!r}")
    if chosen.method not in SELECTORS:
        raise SettingError(f"method must be one of {', '.join(SELECTORS)}; got {chosen.method!r}")
    subject = None if photo is None else PhotoSubject.of(load_photo(photo), where)
    judge = load_judge(where)
    selection = judge.choose(candidates, chosen, subject)
    if not selection.sentences:
        raise ParacapError("the candidates hold no sentence")
    if subject:
        selection = judge.with_relatedness(selection, subject, chosen)
    return Caption(selection.text, chosen, selection=selection)
