"""The term `truth`: the probability that a sentence is true of its photo."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence

from core.selection.terms import Asked, Rating, Term, add_term
from core.settings import Settings

DOUBTFUL_TRUTH = 0.5  # under this, a sentence is marked as doubtful


def is_outside(checker: str) -> bool:
    """Whether the name is of a model that is simply asked yes or no."""
    return checker.startswith(("hf:", "openai:"))


def _rate_together(asked: Sequence[Asked]) -> Sequence[Sequence[Rating]]:
    from core.selection.raters import truth_ratings  # loads torch

    return truth_ratings(asked)


def _version(settings: Settings) -> Hashable:
    from core.models.checkpoint import revision_of

    if is_outside(settings.checker):  # an address that a call gives has an engine of its own
        return os.environ.get("OPENAI_BASE_URL") if settings.checker.startswith("openai:") else None
    return revision_of(settings.checker, ["truth"])


add_term(
    Term(
        "truth",
        "Truth",
        "The probability that it is true of the photo.",
        "it is likelier false",
        high=1,
        cost="costly",
        settings=("checker",),
        rate=lambda texts, context: _rate_together([(texts, context)])[0],
        rate_together=_rate_together,
        version=_version,
        needs_photo=True,
    )
)
