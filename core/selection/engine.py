"""Runs a selector on candidate paragraphs, and caches what is slow: LS, WMD and each rating."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from cachetools import LRUCache

from core.datasets.subjects import Subject
from core.kernels.devices import lock_for
from core.selection.pool import Pool, Sentence, split
from core.selection.results import Selection
from core.selection.steering import fitted
from core.selection.terms import TERMS, Context, Rating, terms_in_use
from core.selection.vectors import default_vectors, file_vectors
from core.selection.wmd import WordMover
from core.settings import SELECTORS, Settings
from core.support.errors import ParacapError, SettingError
from core.support.progress import Progress, batches, silent, tracked


class SelectionEngine:
    """Safe to share among threads. Each term is computed by one of them at a time."""

    def __init__(self, device: torch.device, base_url: str | None = None) -> None:
        self._device, self._base_url = device, base_url
        self._lock, self._looking = lock_for(device), threading.Lock()
        self._sentences: LRUCache[Hashable, list[Sentence]] = LRUCache(256)
        self._movers: LRUCache[Hashable, WordMover] = LRUCache(256)
        self._ratings: LRUCache[tuple[Hashable, str], Rating] = LRUCache(100_000)
        self._rating: dict[str, Any] = defaultdict(lambda: lock_for(device))

    def pool(
        self, paragraphs: Sequence[str], settings: Settings, subject: Subject | None = None
    ) -> Pool:
        """Cached, with every WMD solved so far: a new threshold or MML costs next to nothing."""
        language = TERMS["ls"].identity(settings) if settings.ls else None
        key = (tuple(paragraphs), settings.start_with, language)
        with self._lock:
            if key not in self._sentences:
                found = split(paragraphs, settings.start_with)
                if language and found:  # in one batch, whose last digits no other pool can change
                    context = Context(None, settings, self._device)
                    scores = TERMS["ls"].ratings([one.text for one in found], context)
                    found = [replace(s, ls=r.value) for s, r in zip(found, scores, strict=True)]
                self._sentences[key] = found
            sentences = self._sentences[key]

        def rater(term: str, texts: Sequence[str], chosen: Sequence[str]) -> list[Rating]:
            return self.ratings(term, texts, settings, subject, chosen)

        return Pool(sentences, partial(self._mover, settings), rater)

    def _mover(self, settings: Settings, sentences: tuple[tuple[str, ...], ...]) -> WordMover:
        key = (sentences, settings.vectors, settings.solver)
        with self._lock:
            if key not in self._movers:
                vectors = (
                    file_vectors(Path(settings.vectors))
                    if settings.vectors
                    else default_vectors(self._device)
                )
                device = self._device if settings.solver == "batched" else None
                self._movers[key] = WordMover(sentences, vectors, device)
            return self._movers[key]

    def ratings(
        self,
        name: str,
        texts: Sequence[str],
        settings: Settings,
        subject: Subject | None = None,
        chosen: Sequence[str] = (),
    ) -> list[Rating]:
        """A term for any texts. Those that are new for this photo are rated in one call."""
        term = TERMS.named(name)
        said = tuple(chosen) if term.reads_chosen else ()
        context = Context(subject, settings, self._device, self._base_url, said)
        photo = subject.digest if subject else None
        key: tuple[Any, ...] = (term.rate, term.identity(settings), photo, said)

        def known() -> dict[str, Rating]:
            with self._looking:
                return {t: self._ratings[key, t] for t in texts if (key, t) in self._ratings}

        if len(found := known()) < len(set(texts)):
            with self._rating[name]:
                found = known()
                if new := [text for text in dict.fromkeys(texts) if text not in found]:
                    found |= zip(new, term.ratings(new, context), strict=True)
                with self._looking:
                    self._ratings.update({(key, text): found[text] for text in new})
        return [found[text] for text in texts]

    def look_up(self, words: Sequence[str], progress: Progress = silent) -> None:
        """Compute these words' default vectors now, so that no later pool waits for them."""
        for chunk in batches(words, 64, "Looking up words", progress):
            with self._lock:
                default_vectors(self._device)(chunk)

    def check(self, settings: Settings) -> None:
        """A bad file of vectors is reported even where no distance would be asked for."""
        if settings.vectors and settings.ds:
            with self._lock:
                file_vectors(Path(settings.vectors))

    def choose(
        self, paragraphs: Sequence[str], settings: Settings, subject: Subject | None = None
    ) -> Selection:
        choose = SELECTORS.named(settings.method).choose
        assert choose
        for term in terms_in_use(settings):
            if term.needs_photo and subject is None:
                raise SettingError(f"{term.switch or term.name} needs the photo")
        self.check(settings)
        pool = self.pool(paragraphs, settings, subject)
        if not pool.sentences:
            return Selection((), (), ())
        selection: Selection = choose(pool, settings)
        opening = selection.chosen[0].position if selection.chosen else None
        if settings.max_chars and (opening is None or (opening and settings.start_with)):
            selection = choose(pool, replace(settings, max_chars=0))  # to be cut short
        selection = fitted(selection, settings)
        if not selection.chosen:
            raise ParacapError(
                f"{settings.method} chose no sentence"
                + ", since they hold banned words" * bool(settings.ban)
            )
        return selection

    def with_term(
        self,
        name: str,
        selection: Selection,
        settings: Settings,
        subject: Subject | None,
        progress: Progress = silent,
    ) -> Selection:
        """The same selection, whose chosen sentences have this term even if it had no say."""
        texts = [row.text for row in selection.chosen]
        if name == "rs":  # no faster in a batch, and `progress` may want to stop it
            for text in tracked(texts, "Rating", progress):
                self.ratings(name, [text], settings, subject)
        found = dict(zip(texts, self.ratings(name, texts, settings, subject), strict=True))
        return selection.changed(
            lambda row: row.with_terms(**{name: found[row.text]}) if row.selected else row
        )


_engine = cache(SelectionEngine)


def load_engine(device: torch.device, base_url: str | None = None) -> SelectionEngine:
    return _engine(device, base_url)
