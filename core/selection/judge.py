"""From candidate paragraphs to a selection: the models behind LS, WMD and RS, and their caches."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import torch
from cachetools import LRUCache

from core.datasets.subjects import Subject
from core.formats import text
from core.models.checkpoint import Revision, load_model, revision_of
from core.models.language import LanguageDiscriminator
from core.models.relatedness import RelatednessScorer
from core.selection.consensus import consensus
from core.selection.paper import select
from core.selection.results import Pool, Relatedness, ScoredSentence, Selection, Sentence
from core.selection.vectors import default_vectors, file_vectors
from core.selection.wmd import WordMover
from core.settings import Settings
from core.support import limits
from core.support.errors import ParacapError, SettingError
from core.support.progress import Progress, batches, silent, tracked


@lru_cache(maxsize=4)
def _discriminator(revision: Revision, device: torch.device) -> LanguageDiscriminator:
    return load_model(revision.folder, LanguageDiscriminator, device).freeze()


@lru_cache(maxsize=4)
def _scorer(revision: Revision, device: torch.device) -> RelatednessScorer:
    return load_model(revision.folder, RelatednessScorer, device).freeze()


def _split(paragraphs: Sequence[str]) -> list[tuple[int, int, str]]:
    if len(paragraphs) > limits.CANDIDATES:
        raise ParacapError(
            f"{len(paragraphs)} candidates are more than the limit of {limits.CANDIDATES}"
        )
    if sum(map(len, paragraphs)) > 100 * limits.CANDIDATE_SENTENCES:
        raise ParacapError(
            f"the candidates are longer than the limit of {100 * limits.CANDIDATE_SENTENCES:,} characters"
        )
    found = [
        (candidate, position, text.as_sentence(sentence))
        for candidate, paragraph in enumerate(paragraphs)
        for position, sentence in enumerate(text.sentences(paragraph))
    ]
    if len(found) > limits.CANDIDATE_SENTENCES:
        raise ParacapError(
            f"{len(found)} sentences are more than the limit of {limits.CANDIDATE_SENTENCES}"
        )
    for candidate, _, sentence in found:
        if len(text.words(sentence)) > limits.SENTENCE_WORDS:
            raise ParacapError(
                f"candidate {candidate + 1} has a sentence over the limit of {limits.SENTENCE_WORDS} words"
            )
    return found


class Judge:
    """Safe to share among threads."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._lock = device, threading.RLock()
        self._pools: LRUCache[object, Pool] = LRUCache(256)

    def pool(self, paragraphs: Sequence[str], settings: Settings) -> Pool:
        """Cached, with every WMD solved so far: a new threshold or MML costs next to nothing."""
        revision = revision_of(settings.language, ["language"]) if settings.ls else None
        key = (tuple(paragraphs), revision, settings.vectors, settings.solver)
        with self._lock:
            if key not in self._pools:
                found = _split(paragraphs)
                texts = [sentence for *_, sentence in found]
                scores: Sequence[float | None] = [None] * len(found)
                if revision:
                    scores = _discriminator(revision, self._device).rate(texts)
                sentences = [
                    Sentence(*one, text.words(one[2]), ls)
                    for one, ls in zip(found, scores, strict=True)
                ]
                vectors = (
                    file_vectors(Path(settings.vectors))
                    if settings.vectors
                    else default_vectors(self._device)
                )
                device = self._device if settings.solver == "batched" else None
                self._pools[key] = Pool(
                    sentences, WordMover([s.words for s in sentences], vectors, device)
                )
            return self._pools[key]

    def look_up(self, words: Sequence[str], progress: Progress = silent) -> None:
        """Compute these words' default vectors now, so that no later pool waits for them."""
        for chunk in batches(words, 64, "Looking up words", progress):
            with self._lock:
                default_vectors(self._device)(chunk)

    def relatedness(self, subject: Subject, settings: Settings) -> Relatedness:
        with self._lock:
            scorer = _scorer(revision_of(settings.scorer, ["relatedness"]), self._device)
        encoder = scorer.config.encoder
        photo = subject.features(encoder)
        return cache(
            lambda sentence: scorer.rate(photo, subject.text_vector(sentence, encoder)[None])[0]
        )

    def choose(
        self, paragraphs: Sequence[str], settings: Settings, subject: Subject | None = None
    ) -> Selection:
        if settings.relatedness and subject is None:
            raise SettingError("relatedness needs the photo")
        relatedness = (
            self.relatedness(subject, settings) if subject and settings.relatedness else None
        )
        selector = consensus if settings.method == "consensus" else select
        return selector(self.pool(paragraphs, settings), settings, relatedness)

    def with_relatedness(
        self,
        selection: Selection,
        subject: Subject,
        settings: Settings,
        progress: Progress = silent,
    ) -> Selection:
        """The same selection, with the RS of its chosen sentences even if RS had no say."""
        rate = self.relatedness(subject, settings)
        rs = {row.text: rate(row.text) for row in tracked(selection.chosen, "Rating", progress)}

        def rated(rows: Sequence[ScoredSentence]) -> tuple[ScoredSentence, ...]:
            return tuple(replace(row, rs=rs[row.text]) if row.selected else row for row in rows)

        return replace(
            selection, chosen=rated(selection.chosen), sentences=rated(selection.sentences)
        )


@cache
def load_judge(device: torch.device) -> Judge:
    return Judge(device)
