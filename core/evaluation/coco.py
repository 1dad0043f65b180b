"""METEOR, CIDEr, BLEU and ROUGE-L, as pycocoevalcap gives them, × 100."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from core.evaluation.metrics import METRICS, Floats, Metric, Sample
from core.support.errors import ParacapError
from core.support.progress import tracked


def _meteor(counts: Floats) -> Floats:
    """METEOR 1.5 with its English parameters, from summed counts (..., 23)."""
    lengths, function_words = counts[..., 0:2], counts[..., 2:4]  # prediction, reference
    matches = counts[..., 4:20].reshape(
        *counts.shape[:-1], 4, 2, 2
    )  # stage, content or function, side
    matched = np.einsum("...scx,s,c->...x", matches, [1.0, 0.6, 0.8, 0.6], [0.75, 0.25])
    with np.errstate(all="ignore"):
        shares = matched / (0.75 * (lengths - function_words) + 0.25 * function_words)
        mean = 1 / (0.15 / shares[..., 0] + 0.85 / shares[..., 1])
        fragmentation = counts[..., 20] / counts[..., 21:23].mean(-1)
        return np.nan_to_num(mean * (1 - 0.6 * fragmentation**0.2))


def _bleu(counts: Floats) -> Floats:
    """BLEU-1 to -4 (..., 4) from summed counts (..., 10): both lengths, guesses, matches."""
    precisions = (counts[..., 6:] + 1e-15) / (counts[..., 2:6] + 1e-9)
    ratio = (counts[..., :1] + 1e-15) / (counts[..., 1:2] + 1e-9)
    return precisions.cumprod(-1) ** (1 / np.arange(1, 5)) * np.exp(np.minimum(1 - 1 / ratio, 0))


def _bleu_counts(prediction: str, references: Sequence[str]) -> list[float]:
    counts = cook_test(prediction, cook_refs(references), "closest")
    return [counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]]


def _statistics(sample: Sample) -> dict[str, Any]:
    pairs = sample.pairs()
    if not any(r for _, refs in pairs for r in refs):
        raise ParacapError("the references hold no words")
    cider = Cider().compute_score(
        dict(enumerate(r for _, r in pairs)), dict(enumerate([p] for p, _ in pairs))
    )
    statistics = {
        "CIDEr": 100 * cider[1],
        "BLEU": [_bleu_counts(*pair) for pair in pairs],
        "ROUGE-L": [100 * Rouge().calc_score([prediction], refs) for prediction, refs in pairs],
    }
    if sample.scorer.has_java:
        aligned = tracked(pairs, "METEOR", sample.progress)
        statistics["METEOR"] = [sample.scorer.align(*pair) for pair in aligned]
    return statistics


def _figures(sums: Mapping[str, Floats], images: int) -> dict[str, Floats]:
    figures = {"METEOR": 100 * _meteor(sums["METEOR"])} if "METEOR" in sums else {}
    figures["CIDEr"] = sums["CIDEr"] / images
    figures |= {f"BLEU-{n + 1}": 100 * column for n, column in enumerate(_bleu(sums["BLEU"]).T)}
    return figures | {"ROUGE-L": sums["ROUGE-L"] / images}


def signature(sample: Sample) -> str:
    counts, has_java = {len(refs) for _, refs in sample.pairs()}, sample.scorer.has_java
    return (
        f"pycocoevalcap:{version('pycocoevalcap')}|images:{len(sample.captions)}"
        f"|refs:{counts.pop() if len(counts) == 1 else 'varied'}|case:lower|punctuation:none"
        f"|tokens:{'ptb' if has_java else 'spacy'}|meteor:{'1.5-en-norm' if has_java else 'none'}"
        "|cider:D-sigma6-idf-of-scored-images|bleu:closest"
    )


_ABOUT = "METEOR, CIDEr, BLEU-1 to BLEU-4 and ROUGE-L."
METRICS.add("coco", Metric("coco", _ABOUT, _statistics, _figures, ("references",), ("references",)))
