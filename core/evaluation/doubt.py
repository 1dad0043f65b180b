"""The share of false sentences that the truth check expects, from the photos alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from PIL import Image

from core.evaluation.metrics import register_metric
from core.formats.text import sentences
from core.selection.truth import DOUBTFUL_TRUTH


def _shares(sums: Mapping[str, float]) -> dict[str, float]:
    return {
        "doubt": 100 * sums["false"] / sums["sentences"],
        "doubtful_sentences": 100 * sums["doubtful"] / sums["sentences"],
    }


@register_metric("doubt", total=_shares, label="Expected false (%)")
def doubt(
    caption: str,
    photo: Image.Image,
    checker: str | None = None,
    device: str | None = None,
    base_url: str | None = None,
) -> dict[str, Any]:
    """The per cent of sentences that the truth check expects to be false."""
    from core.selection.checker import check  # loads torch

    texts = sentences(caption)
    truths = check(photo, texts, checker=checker, device=device, base_url=base_url)
    return {
        "sentences": len(texts),
        "false": len(truths) - sum(truths),
        "doubtful": sum(truth < DOUBTFUL_TRUTH for truth in truths),
        "most_doubtful": min(zip(truths, texts, strict=True), default=(1, ""))[1],
    }
