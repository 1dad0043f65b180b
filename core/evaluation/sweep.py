"""The same photos under many settings."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from core.datasets.subjects import Subject
from core.pipeline import Caption, Pipeline
from core.settings import Settings
from core.support.progress import Progress, silent

_GROUP = 16  # photos that go through all variants together, so that the caches always hold them


def caption_variants(
    pipeline: Pipeline,
    subjects: Sequence[Subject],
    variants: Sequence[Settings],
    progress: Progress = silent,
    on_caption: Callable[[Caption], None] = lambda caption: None,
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
                on_caption(caption)
                progress("Captioning", done, total)
    return results
