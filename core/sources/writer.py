"""A loaded source, and the cache of what it has written."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path

import torch
from cachetools import LRUCache

from core.datasets.subjects import Subject
from core.decoding.paragraph import Paragraph
from core.kernels.devices import exclusive
from core.sources.base import Listener, Source, Written
from core.sources.registry import SourceKind, split_model
from core.sources.request import Request
from core.support.errors import ParacapError

_loading = threading.Lock()


class Writer:
    """Shared by all pipelines that name its source."""

    def __init__(self, source: Source) -> None:
        self.source, self._lock = source, threading.Lock()
        self._written: LRUCache[tuple[str, Request], tuple[Paragraph, ...]] = LRUCache(10_000, len)

    def as_read(self, request: Request) -> Request:
        """Without what the source cannot read, so that changing that asks for nothing again."""
        can, filters = self.source.abilities, request.filters
        filters = replace(
            filters,
            alpha=filters.alpha if can.alpha else 0.0,
            min_tokens=filters.min_tokens if can.tokens else 1,
        )
        return replace(
            request,
            filters=filters,
            beams=request.beams if can.tokens else 0,
            prompt=request.prompt if can.prompt else "",
        )

    def write(
        self,
        subjects: Sequence[Subject],
        requests: Sequence[Request],
        on_text: Listener | None = None,
    ) -> Written:
        """The paragraphs of each subject under each request, with one search for each kind."""
        by_digest = {subject.digest: subject for subject in subjects}
        read = {request: self.as_read(request) for request in requests}
        with self._lock:
            found = {key: self._written.get(key, ()) for key in product(by_digest, read.values())}
        for kind in dict.fromkeys(request.kind for request in read.values()):
            missing = [key for key, own in found.items() if not own and key[1].kind == kind]
            if missing:
                digests, wanted = (list(dict.fromkeys(part)) for part in zip(*missing, strict=True))
                written = self.source.write([by_digest[d] for d in digests], wanted, on_text)
                new = {
                    (digest, request): _allowed(own, request, by_digest[digest].name)
                    for (digest, request), own in written.items()
                }
                with self._lock:
                    self._written.update(new)
                found |= new
        return {(d, request): found[d, read[request]] for d, request in product(by_digest, read)}

    def forget(self, subject: Subject, request: Request) -> None:
        with self._lock:
            self._written.pop((subject.digest, self.as_read(request)), None)

    def has(self, subject: Subject, request: Request) -> bool:
        return (subject.digest, self.as_read(request)) in self._written


def _allowed(written: Sequence[Paragraph], request: Request, name: str) -> tuple[Paragraph, ...]:
    """Whatever a source does about banned words, no sentence with one gets past this."""
    if not request.ban:
        return tuple(written)
    kept = [replace(own, text=text) for own in written if (text := request.allowed(own.text))]
    if not kept:
        what = "opening" if request.start_with else "sentence"
        raise ParacapError(f"{name}: the model wrote no {what} without a banned word")
    return tuple(kept)


@lru_cache(maxsize=4)
def _writer(kind: SourceKind, revision: Hashable, device: torch.device) -> Writer:
    return Writer(kind.load(revision, device))


def load_writer(model: str | Path, device: torch.device, base_url: str | None = None) -> Writer:
    """Cheap to call again, until the model's files change."""
    kind, name = split_model(model)
    revision = kind.locate(name, base_url)
    with exclusive(device), _loading:
        return _writer(kind, revision, device)
