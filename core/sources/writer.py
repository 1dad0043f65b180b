"""From settings to a search, and the cache of what a loaded captioner has written."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from cachetools import LRUCache

from core.datasets.subjects import Subject
from core.decoding.choosers import Beams, Chooser, Greedy, Sampler
from core.decoding.paragraph import Paragraph
from core.decoding.search import Filters, search
from core.models.base import Captioner
from core.settings import SELECTORS, Settings


@dataclass(frozen=True)
class Request:
    """The settings that search reads, and no others."""

    filters: Filters
    beams: int = 0
    samples: int = 0
    seed: int = 0
    top_p: float = 1.0

    @classmethod
    def of(cls, settings: Settings) -> Request:
        filters = Filters(settings.alpha, 1.0, max(settings.min_tokens, 1), settings.max_tokens)
        if settings.method in ("greedy", "beam"):
            return cls(filters, beams=settings.beams if settings.method == "beam" else 0)
        samples = settings.candidates if settings.method in SELECTORS else 1
        filters = replace(filters, temperature=settings.temperature)
        return cls(filters, 0, samples, settings.seed, settings.top_p)

    @property
    def seeds(self) -> Sequence[tuple[int, int] | None]:
        """One for each of its paragraphs; None if that is not sampled."""
        return [(self.seed, sample) for sample in range(self.samples)] or [None]

    @property
    def kind(self) -> Hashable:
        """Requests of one kind can share a search."""
        return self.filters.lengths, self.beams, self.top_p

    @property
    def identity(self) -> str:
        """Spelled as in the names of the journals that users have on disk."""
        return f"_{self!r}"


Key = tuple[str, Request]  # with a subject's digest


def _chooser(requests: Sequence[Request], photos: int, end: int) -> Chooser:
    first, seeds = requests[0], [seed for request in requests for seed in request.seeds]
    if any(seeds):
        return Sampler(seeds * photos, first.filters.max_tokens, first.top_p)
    return Beams(first.beams, end) if first.beams else Greedy()


class Writer:
    """A loaded captioner and its recent paragraphs, shared by all pipelines that name it."""

    def __init__(self, model: Captioner) -> None:
        self.model, self._busy, self._lock = model, threading.Lock(), threading.Lock()
        self._written: LRUCache[Key, tuple[Paragraph, ...]] = LRUCache(10_000, len)

    def write(
        self,
        subjects: Sequence[Subject],
        requests: Sequence[Request],
        on_text: Callable[[str], None] | None = None,
    ) -> dict[Key, tuple[Paragraph, ...]]:
        """The paragraphs of each subject under each request, with one search for each kind."""
        keys = product([subject.digest for subject in subjects], requests)
        with self._lock:
            found = {key: self._written.get(key, ()) for key in keys}
        for kind in dict.fromkeys(request.kind for request in requests):
            missing = [key for key, own in found.items() if not own and key[1].kind == kind]
            if missing:
                by_digest = {subject.digest: subject for subject in subjects}
                digests, wanted = (list(dict.fromkeys(part)) for part in zip(*missing, strict=True))
                new = self._search([by_digest[digest] for digest in digests], wanted, on_text)
                with self._lock:
                    self._written.update(new)
                found |= new
        return found

    def _search(
        self,
        subjects: Sequence[Subject],
        requests: Sequence[Request],
        on_text: Callable[[str], None] | None,
    ) -> dict[Key, tuple[Paragraph, ...]]:
        model = self.model
        features = [subject.features(model.encoder) for subject in subjects]
        filters = [request.filters for request in requests for _ in request.seeds]
        chooser = _chooser(requests, len(subjects), model.end)
        on_step = (lambda tokens: on_text(model.text(tokens))) if on_text else None
        with self._busy:
            written = search(model, features, chooser, filters, len(filters), True, on_step)
            paragraphs = (Paragraph.of(model, hypothesis) for hypothesis in written)
            return {
                (subject.digest, request): tuple(islice(paragraphs, len(request.seeds)))
                for subject, request in product(subjects, requests)
            }

    def has(self, subject: Subject, request: Request) -> bool:
        return (subject.digest, request) in self._written
