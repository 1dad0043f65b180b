"""Candidates for a data set's photos, sampled once and kept on disk for every sweep."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from core.datasets.dataset import Dataset, Item
from core.datasets.subjects import StoredSubject
from core.pipeline import Pipeline
from core.settings import Settings
from core.sources.request import Request
from core.support.progress import Progress, silent, tracked


@dataclass(frozen=True)
class CandidateStore:
    dataset: Dataset
    progress: Progress = silent

    def candidates(
        self, pipeline: Pipeline, items: Sequence[Item], settings: Settings
    ) -> dict[str, list[str]]:
        journal = pipeline.source.journal(self.dataset.folder / "candidates", Request.of(settings))
        new = [
            StoredSubject(self.dataset, item, pipeline.device)
            for item in items
            if item.key not in journal
        ]
        for subject, texts in pipeline.batched(new, settings, self.progress):
            journal[subject.digest] = texts
        return {item.id: journal[item.key] for item in items}

    def captions(
        self, pipeline: Pipeline, items: Sequence[Item], settings: Settings
    ) -> dict[str, str]:
        return {image: text for image, [text] in self.sweep(pipeline, items, [settings]).items()}

    def sweep(
        self, pipeline: Pipeline, items: Sequence[Item], variants: Sequence[Settings]
    ) -> dict[str, list[str]]:
        """Each image's caption under each variant; all select from the first one's candidates."""
        candidates = self.candidates(pipeline, items, variants[0])
        return {
            item.id: [
                pipeline.finish(
                    candidates[item.id],
                    settings,
                    StoredSubject(self.dataset, item, pipeline.device),
                ).text
                for settings in variants
            ]
            for item in tracked(items, "Selecting", self.progress)
        }
