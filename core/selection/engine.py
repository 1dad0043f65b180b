"""Runs a selector on candidate paragraphs, and caches what is slow: LS, WMD and each rating."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import nullcontext, suppress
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
from core.selection.terms import TERMS, Asked, Context, Rating, terms_in_use
from core.selection.truth import is_outside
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
        return self.ratings_together(name, [(texts, subject)], settings, chosen)[0]

    def ratings_together(
        self,
        name: str,
        asked: Sequence[tuple[Sequence[str], Subject | None]],
        settings: Settings,
        chosen: Sequence[str] = (),
    ) -> list[list[Rating]]:
        """The same for several photos, in one pass if the term can do that."""
        term = TERMS.named(name)
        said, identity = tuple(chosen) if term.reads_chosen else (), term.identity(settings)
        keys = [(term.rate, identity, own.digest if own else None, said) for _, own in asked]
        found: dict[tuple[Hashable, str], Rating] = {}

        def missing() -> dict[Hashable, Asked]:
            new: dict[Hashable, Asked] = {}
            with self._looking:
                for key, (texts, subject) in zip(keys, asked, strict=True):
                    found.update(
                        {
                            (key, t): self._ratings[key, t]
                            for t in texts
                            if (key, t) in self._ratings
                        }
                    )
                    if own := [text for text in texts if (key, text) not in found]:
                        context = Context(subject, settings, self._device, self._base_url, said)
                        earlier = new[key][0] if key in new else []
                        new[key] = list(dict.fromkeys([*earlier, *own])), context
            return new

        if missing():
            is_remote = name == "truth" and settings.checker.startswith("openai:")
            with nullcontext() if is_remote else self._rating[name]:  # a server takes many at once
                new = missing()
                for (key, (texts, _)), own in zip(
                    new.items(), term.ratings_together(list(new.values())), strict=True
                ):
                    found.update(zip(((key, text) for text in texts), own, strict=True))
                with self._looking:
                    self._ratings.update(found)
        return [[found[key, t] for t in texts] for key, (texts, _) in zip(keys, asked, strict=True)]

    def rate_ahead(
        self, photos: Sequence[tuple[Sequence[str], Subject]], settings: Settings
    ) -> None:
        """Check these candidates' sentences in one pass, so that `choose` finds them in the cache.

        Only the selector knows which texts it will ask about, so each is run until it asks.
        """
        choose = SELECTORS[settings.method].choose if settings.method in SELECTORS else None
        if (
            not choose
            or TERMS["truth"] not in terms_in_use(settings)
            or is_outside(settings.checker)
        ):
            return
        asked: list[tuple[Sequence[str], Subject]] = []

        def rater(
            subject: Subject, term: str, texts: Sequence[str], chosen: Sequence[str]
        ) -> list[Rating]:
            if term != "truth":
                return self.ratings(term, texts, settings, subject, chosen)
            asked.append((texts, subject))
            raise ParacapError("asked")

        for paragraphs, subject in photos:
            with suppress(ParacapError):  # a photo's own failure will come again in `choose`
                if (pool := self.pool(paragraphs, settings, subject)).sentences:
                    choose(replace(pool, rater=partial(rater, subject)), settings)
        self.ratings_together("truth", asked, settings)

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
