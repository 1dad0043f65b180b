"""Model-labelled training paragraphs: a strong captioner describes the unlabelled photos."""

from __future__ import annotations

from dataclasses import replace

from core.datasets.dataset import Dataset
from core.evaluation.store import CandidateStore
from core.pipeline import Pipeline
from core.support.progress import Progress, silent


def label(
    dataset: Dataset, teacher: Pipeline, limit: int | None = None, progress: Progress = silent
) -> Dataset:
    """Move the first unlabelled photos into the train split, with the teacher's greedy paragraph."""
    store = CandidateStore(dataset, progress)
    written = store.captions(
        teacher, dataset.split("unlabelled")[:limit], teacher.settings(method="greedy")
    )
    items = [
        replace(item, split="train", paragraphs=[written[item.id]], labelled_by=teacher.name)
        if item.split == "unlabelled" and written.get(item.id)
        else item
        for item in dataset.items
    ]
    dataset = replace(dataset, items=items)
    dataset.save()
    return dataset
