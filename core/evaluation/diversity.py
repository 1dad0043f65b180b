"""The papers' figures of length and repetition."""

from __future__ import annotations

from core.evaluation.metrics import METRICS, Metric, Sample, means
from core.formats.text import ngrams, repeated_trigrams


def _statistics(sample: Sample) -> dict[str, list[int]]:
    pairs = [(caption.split(), references) for caption, references in sample.pairs()]
    statistics = {
        "words_per_paragraph": [len(own) for own, _ in pairs],
        "repeated_trigrams": [repeated_trigrams(own) for own, _ in pairs],
    }
    if sample.evidence.references:
        statistics["shared_trigrams"] = [
            len(set(ngrams(own, 3)) & {gram for r in references for gram in ngrams(r.split(), 3)})
            for own, references in pairs
        ]
    return statistics | {"unique_words_per_paragraph": [len(set(own)) for own, _ in pairs]}


_ABOUT = "Words, distinct words and repeated trigrams in a paragraph."
METRICS.add("diversity", Metric("diversity", _ABOUT, _statistics, means, reads=("references",)))
