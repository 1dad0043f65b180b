"""The models behind LS, RS and truth, loaded once for each revision."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch

from core.datasets.subjects import Subject
from core.models.checkpoint import Revision, load_model, revision_of
from core.models.language import LanguageDiscriminator
from core.models.relatedness import RelatednessScorer
from core.models.truth import TruthCheck
from core.selection.terms import Context, Rating
from core.selection.truth import is_outside
from core.settings import Settings
from core.sources.writer import load_writer

_loading = threading.Lock()


@lru_cache(maxsize=8)
def _frozen(revision: Revision, kind: Any, device: torch.device) -> Any:
    return load_model(revision.folder, kind, device).freeze()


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


def truth_ratings(texts: Sequence[str], context: Context) -> list[Rating]:
    subject, name = context.subject, context.settings.checker
    assert subject
    if is_outside(name):
        source: Any = load_writer(name, context.device, context.base_url).source
        return [Rating(truth) for truth in source.yes_probabilities(subject.image(), texts)]
    check = _loaded(name, TruthCheck, context.device)
    return [Rating(*rating) for rating in check.rate(subject.features(check.config.encoder), texts)]
