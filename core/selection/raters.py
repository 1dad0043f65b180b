"""The models behind LS, RS and truth, loaded once for each revision."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from core.datasets.subjects import Subject, encode_together
from core.models.checkpoint import Revision, load_model, revision_of
from core.models.language import LanguageDiscriminator
from core.models.relatedness import RelatednessScorer
from core.models.truth import TruthCheck
from core.selection.terms import Asked, Rating
from core.selection.truth import is_outside
from core.settings import Settings
from core.sources.writer import load_writer

_loading = threading.Lock()


@lru_cache(maxsize=8)
def _frozen(revision: Revision, kind: Any, device: torch.device) -> Any:
    return load_model(revision.folder, kind, device, frozen=True)


def _loaded(name: str, kind: Any, device: torch.device) -> Any:
    with _loading:
        return _frozen(revision_of(name, [kind.kind]), kind, device)


def language_scores(texts: Sequence[str], settings: Settings, device: torch.device) -> list[float]:
    return list(_loaded(settings.language, LanguageDiscriminator, device).rate(texts))


def relatedness_scores(
    texts: Sequence[str], subject: Subject, settings: Settings, device: torch.device
) -> list[float]:
    scorer = _loaded(settings.scorer, RelatednessScorer, device)
    encoder = scorer.config.encoder
    photo = subject.features(encoder)
    return [scorer.rate(photo, subject.text_vector(text, encoder)[None])[0] for text in texts]


def truth_ratings(asked: Sequence[Asked]) -> list[list[Rating]]:
    """The contexts differ only in their photos."""
    context = asked[0][1]
    photos = [(own.subject, texts) for texts, own in asked if own.subject]
    if is_outside(name := context.settings.checker):
        source: Any = load_writer(name, context.device, context.base_url).source
        return [list(map(Rating, source.yes_probabilities(s.image(), own))) for s, own in photos]
    check = _loaded(name, TruthCheck, context.device)
    encode_together([subject for subject, _ in photos], check.config.encoder)
    rated = check.rate([(s.features(check.config.encoder), texts) for s, texts in photos])
    return [[Rating(*verdict) for verdict in verdicts] for verdicts in rated]
