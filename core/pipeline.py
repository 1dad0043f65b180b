"""Photo in, explained caption out: the one entry point of commands and pages.

    photo → features → candidates → scored sentences → caption

Each stage is cached under only the settings that it reads. So a new threshold only selects again,
and a new α never encodes the photo again.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from core.datasets.subjects import PhotoSubject, Subject, encode_together
from core.decoding.paragraph import Paragraph, Word, letters_of
from core.formats.photos import PhotoSource, load_photo
from core.formats.thumbnails import thumbnail
from core.kernels.devices import pick_device
from core.kernels.memory import Halving, fitting
from core.selection import webpage
from core.selection.engine import load_engine
from core.selection.pool import check_size, sentences_of
from core.selection.results import ScoredSentence, Selection
from core.selection.selectors import without_effect
from core.selection.steering import fitted
from core.selection.terms import terms_in_use
from core.settings import DEFAULT_MODEL, FIRST_SETTINGS, METHODS, SELECTORS, Settings, resolve
from core.sources.base import Defaults
from core.sources.given import given_paragraphs
from core.sources.registry import settings_read
from core.sources.request import Request
from core.sources.writer import load_writer
from core.support.errors import ModelError, ParacapError, ParacapWarning, SettingError
from core.support.progress import Progress, batches, silent

_SMALLER = "lower --candidates, --beams or --max-tokens"


@dataclass(frozen=True)
class Caption:
    text: str
    settings: Settings
    image: str | None = None
    model: str | None = None
    selection: Selection | None = field(default=None, repr=False)
    candidates: tuple[Paragraph, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = ()
    # What `text` holds between prefix and suffix: the chosen sentences, or a search's paragraph.
    parts: tuple[ScoredSentence, ...] = field(default=(), repr=False)
    # For notebooks: a small JPEG, since callers keep thousands of captions.
    thumbnail: bytes | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, selection: Selection, settings: Settings) -> Caption:
        before, after = settings.frame
        shown = selection if settings.method in SELECTORS else None
        text = before + selection.text + after
        return cls(text, settings, None, None, shown, (), selection.warnings, selection.chosen)

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return webpage.embedded(self.record(), self.thumbnail)

    def pictured(self, subject: Subject) -> Caption:
        return replace(self, thumbnail=thumbnail(subject.image(), webpage.PHOTO_SIDE))

    @property
    def sentences(self) -> tuple[ScoredSentence, ...]:
        """Every candidate sentence with its scores; empty for a method that selects nothing."""
        return self.selection.sentences if self.selection else ()

    @property
    def words(self) -> tuple[Word, ...]:
        """The paragraph's words, each with its attention and the word that it displaced."""
        found, offset = [], len(self.settings.frame[0])
        for part in self.parts if self.candidates else ():
            written = self._written(part)
            spelt, read = [letters_of(word.text) for word in written], 0
            for match in re.finditer(r"\S+", part.text):
                word = Word(match[0], offset + match.start(), None, None, 0.0)
                if (letters := letters_of(match[0])) in spelt[read:]:
                    read = spelt.index(letters, read) + 1
                    word = replace(written[read - 1], text=word.text, start=word.start)
                found += [word] if letters else []
            offset += len(part.text) + 1
        return tuple(found)

    def _written(self, part: ScoredSentence) -> list[Word]:
        """The model's words at this very sentence. Letters find it, since tidying changes none."""
        source = self.candidates[part.candidate]
        before = sentences_of(source.text, self.settings.start_with)[: part.position]
        start, words = len(letters_of("".join(before))), source.words
        end = start + len(letters_of(part.cut_from or part.text))
        ends = accumulate(len(letters_of(word.text)) for word in words)
        return [word for word, at in zip(words, ends, strict=True) if start < at <= end]

    def record(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return ({"image": self.image} if self.image else {}) | {
            "caption": self.text,
            "settings": ({"model": self.model} if self.model else {}) | self.settings.as_dict(),
            "sentences": [sentence.record() for sentence in self.sentences],
            "words": [
                vars(word) | {"attention": word.attention and list(word.attention)}
                for word in self.words
            ],
            "warnings": list(self.warnings),
        }


def _unheeded(
    settings: Settings,
    changes: Mapping[str, Any],
    defaults: Defaults,
    model: str,
    read: Collection[str],
) -> list[str]:
    """Of the settings that are off their defaults, or that a call names. A record names none."""
    usual = resolve(defaults, {"method": settings.method})
    names = {name for name, value in vars(settings).items() if value != getattr(usual, name)}
    if not changes.keys() >= set(FIRST_SETTINGS):
        names |= {name for name, value in changes.items() if value is not None}
    return without_effect(
        settings, names | ({"beams"} if settings.method == "beam" else set()), model, read
    )


def identity_of(model: str, revision: object, settings: Settings) -> tuple[object, ...]:
    """`Pipeline.identity`, for a model that need not be loaded."""
    terms = [term.identity(settings) for term in terms_in_use(settings)]
    return model, revision, settings.identity, METHODS[settings.method].version, terms


def _warn(*messages: str) -> None:
    for message in dict.fromkeys(messages):
        warnings.warn(message, ParacapWarning, stacklevel=3)


class Pipeline:
    """Captions photos with one model. Cheap to make again, and safe to share among threads."""

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        device: str | None = None,
        base_url: str | None = None,
    ) -> None:
        self.name, self.device, self._base_url = str(model), pick_device(device), base_url
        self._writer = load_writer(model, self.device, base_url)
        self.source, self.engine = self._writer.source, load_engine(self.device, base_url)
        self.revision, self.model = self.source.revision, self.source.model
        self.reads = settings_read(model)  # the settings of candidates that act on this model

    def settings(self, **changes: Any) -> Settings:
        """The model's defaults, with the changes that are not None."""
        settings = resolve(self.source.defaults, changes)
        terms_in_use(settings)  # refuses an unknown one before any work is done
        return settings

    def check(self, settings: Settings) -> None:
        """Raise now what would fail every photo alike, such as a missing file."""
        Request.of(settings)
        self.identity(settings)
        if settings.method in SELECTORS:
            self.engine.check(settings)

    def unheeded(self, settings: Settings, changes: Mapping[str, Any] | None = None) -> list[str]:
        """A warning for each setting that was changed, or is named in `changes`, to no effect."""
        return _unheeded(settings, changes or {}, self.source.defaults, self.name, self.reads)

    def caption(
        self, photo: PhotoSource, *, model: str | Path | None = None, **settings: Any
    ) -> Caption:
        """`photo` is a path, a file's bytes or a Pillow image. A record's settings replay it."""
        own = self
        if model is not None and str(model) != self.name:
            if not isinstance(model, str | Path):
                raise SettingError(f"model must be a name or a folder; got {model!r}")
            own = Pipeline(model, str(self.device), self._base_url)
        chosen = own.settings(**settings)
        subject = PhotoSubject.of(load_photo(photo), own.device)
        caption = own.run(subject, chosen).pictured(subject)
        _warn(*own.unheeded(chosen, settings), *caption.warnings)
        return caption

    def run(
        self, subject: Subject, settings: Settings, on_text: Callable[[str], None] | None = None
    ) -> Caption:
        """`on_text` hears one paragraph as it grows, and may raise to cancel."""
        with fitting(subject.name, self.device, _SMALLER):
            [candidates] = self._writer.write([subject], [Request.of(settings)], on_text).values()
            caption = self.finish([candidate.text for candidate in candidates], settings, subject)
        return replace(
            caption,
            image=subject.name,
            model=self.name,
            candidates=candidates,
            warnings=(*self.unheeded(settings), *caption.warnings),
        )

    def finish(self, candidates: Sequence[str], settings: Settings, subject: Subject) -> Caption:
        """All that follows the writing: selection, the limit on length, prefix and suffix."""
        if settings.method in SELECTORS:
            return Caption.of(self.engine.choose(candidates, settings, subject), settings)
        texts = (
            sentences_of(candidates[0], settings.start_with)
            if settings.max_chars
            else candidates[:1]
        )
        parts = tuple(ScoredSentence(0, at, text, selected=True) for at, text in enumerate(texts))
        return Caption.of(fitted(Selection(parts, parts, ()), settings), settings)

    def identity(self, settings: Settings) -> tuple[object, ...]:
        """All that a photo's record depends on, as a key for journals."""
        return identity_of(self.name, self.revision, settings)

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

    def forget(self, subject: Subject, settings: Settings) -> None:
        """Drop its candidates from the cache, so that a folder's memory stays flat."""
        self._writer.forget(subject, Request.of(settings))

    @property
    def portable_identity(self) -> str:
        """Equal on machines that have the same model, wherever its files or its server are."""
        return self.source.identity if self.model else self.name

    def batch_size(self, settings: Settings) -> int:
        return self.source.batch_size(Request.of(settings))

    def ahead(self, settings: Settings, rate: bool = True) -> Halving[Subject]:
        """For one run: does for a batch what its photos can share, so that `run` finds it cached.

        Without `rate`, that ends with the candidates.
        """
        request = Request.of(settings)

        def work(subjects: Sequence[Subject]) -> None:
            if self.source.encoder:
                new = [subject for subject in subjects if not self._writer.has(subject, request)]
                encode_together(new, self.source.encoder)
            written = self._writer.write(subjects, [request])
            if rate:
                texts = [[own.text for own in written[s.digest, request]] for s in subjects]
                self.engine.rate_ahead(list(zip(texts, subjects, strict=True)), settings)

        return Halving(work, self.device)

    def written(self, subject: Subject, settings: Settings) -> list[str]:
        """Its candidates' text."""
        with fitting(subject.name, self.device, _SMALLER):
            [paragraphs] = self._writer.write([subject], [Request.of(settings)]).values()
        return [paragraph.text for paragraph in paragraphs]

    def batched(
        self,
        subjects: Sequence[Subject],
        settings: Settings,
        progress: Progress = silent,
        rate: bool = False,
    ) -> Iterator[tuple[Subject, list[str]]]:
        """Each subject with its candidates' text. Several photos share a search, which is faster.

        A failure stops no other photo: it is raised after the last, with their number.
        """
        ahead, failures = self.ahead(settings, rate), []
        for batch in batches(subjects, self.batch_size(settings), "Captioning", progress):
            ahead(batch)
            for subject in batch:
                try:
                    texts = self.written(subject, settings)
                except (SettingError, ModelError):
                    raise
                except ParacapError as error:
                    failures.append(error)
                else:
                    yield subject, texts
        if failures:
            count = f" ({len(failures)} of {len(subjects)} photos have no caption)"
            raise ParacapError(f"{failures[0]}{count * (len(subjects) > 1)}") from failures[0]

    def run_many(
        self, subjects: Sequence[Subject], settings: Settings, progress: Progress = silent
    ) -> Iterator[Caption]:
        written = self.batched(subjects, settings, progress, rate=True)
        return (self.run(subject, settings) for subject, _ in written)


def select(
    candidates: Sequence[str],
    photo: PhotoSource | None = None,
    device: str | None = None,
    base_url: str | None = None,
    **settings: Any,
) -> Caption:
    """Build a paragraph from any system's candidate paragraphs. With a photo, RS is reported too."""
    if settings.keys() >= set(FIRST_SETTINGS):  # a record's, whose candidates are written already
        settings.pop("model", None)
    chosen, where = resolve({}, settings), pick_device(device)
    if isinstance(candidates, str):
        raise SettingError("candidates must be a list of paragraphs, not one string")
    if odd := [text for text in candidates if not isinstance(text, str)]:
        raise SettingError(f"each candidate must be text; got {odd[0]!r}")
    if chosen.method not in SELECTORS:
        raise SettingError(f"method must be one of {', '.join(SELECTORS)}; got {chosen.method!r}")
    check_size(candidates)
    subject = None if photo is None else PhotoSubject.of(load_photo(photo), where)
    engine, texts = load_engine(where, base_url), [p.text for p in given_paragraphs(candidates)]
    selection = engine.choose(texts, replace(chosen, start_with=""), subject)
    if not selection.sentences:
        raise ParacapError("the candidates hold no sentence")
    if subject:
        selection = engine.with_term("rs", selection, chosen, subject)
    unheeded = partial(_unheeded, chosen, defaults={}, model="given candidates", read=["ban"])
    caption = Caption.of(selection, chosen)
    caption = replace(caption, warnings=(*unheeded({}), *caption.warnings))
    _warn(*unheeded(settings), *caption.warnings)
    return caption.pictured(subject) if subject else caption
