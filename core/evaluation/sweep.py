"""The same photos under many settings, with the figures of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from core.datasets.subjects import Subject
from core.evaluation.evaluate import References
from core.evaluation.metrics import Scorer
from core.formats.text import repeated_trigrams, words
from core.pipeline import Pipeline
from core.settings import Settings
from core.support.progress import Progress, silent

_GROUP = 16  # photos that go through all variants together, so that the caches always hold them


def caption_variants(
    pipeline: Pipeline,
    subjects: Sequence[Subject],
    variants: Sequence[Settings],
    progress: Progress = silent,
) -> list[dict[str, str]]:
    """For each variant, each subject's paragraph by name."""
    results: list[dict[str, str]] = [{} for _ in variants]
    done, total = 0, len(subjects) * len(variants)
    progress("Captioning", done, total)
    for start in range(0, len(subjects), _GROUP):
        group = subjects[start : start + _GROUP]
        for settings, captions in zip(variants, results, strict=True):
            for subject, caption in zip(group, pipeline.run_many(group, settings), strict=True):
                captions[subject.name], done = caption.text, done + 1
                progress("Captioning", done, total)
    return results


def diversity(paragraphs: Sequence[str]) -> dict[str, float]:
    """The figures that need no references, on spaCy's tokens."""
    tokens = [words(paragraph) for paragraph in paragraphs]
    return {
        "words_per_paragraph": fmean(map(len, tokens)),
        "repeated_trigrams": fmean(map(repeated_trigrams, tokens)),
        "unique_words_per_paragraph": fmean(len(set(own)) for own in tokens),
        "unique_words": len({word for own in tokens for word in own}),
    }


def figures_of(
    captions: Mapping[str, str], references: References, scorer: Scorer
) -> dict[str, Any]:
    """With the metrics too, on the images that have a reference, if any has."""
    known = {image: text for image, text in captions.items() if image in references}
    return (
        scorer.score(known, references).summary() if known else diversity(list(captions.values()))
    )
