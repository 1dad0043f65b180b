"""What every table of `reproduce` draws on: the models, the data, and cached scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from core.datasets.dataset import Dataset
from core.evaluation import significance
from core.evaluation.scorer import Scorer, Scores
from core.evaluation.store import CandidateStore
from core.pipeline import Pipeline
from core.settings import Settings
from core.support.progress import Progress

HEADLINE = {
    "METEOR": "METEOR",
    "CIDEr": "CIDEr",
    "BLEU-4": "BLEU-4",
    "Words": "words_per_paragraph",
}
FULL = HEADLINE | {"Repeats": "repeated_trigrams", "Unique words": "unique_words"}


def columns(scores: Scores, names: Mapping[str, str] = HEADLINE) -> dict[str, Any]:
    summary = scores.summary()
    return {column: summary[name] for column, name in names.items()}


def beside(
    paper: Sequence[float], names: Sequence[str] = ("METEOR", "CIDEr", "BLEU-4")
) -> dict[str, float]:
    return {f"Paper's {name}": value for name, value in zip(names, paper, strict=True)}


def gaps(system: Scores, baseline: Scores) -> dict[str, str]:
    """The paired differences with their 95% intervals."""
    paired = significance.paired(system, baseline)
    return {
        name: "{difference:+.2f} ({low:+.2f} to {high:+.2f})".format(**paired[name])
        for name in ("METEOR", "CIDEr", "BLEU-4")
    }


def greedy(alpha: float) -> Settings:
    return Settings(method="greedy", alpha=alpha)


@dataclass
class Study:
    dataset: Dataset
    models: Mapping[str, str]  # a checkpoint for each role: xe, scst, scst-plain, language, ...
    device: str | None
    progress: Progress
    scorer: Scorer = field(default_factory=Scorer)
    _captions: dict[tuple[str, str, Settings], dict[str, str]] = field(default_factory=dict)

    def pipeline(self, role: str) -> Pipeline:
        return Pipeline(self.models[role], self.device)

    def references(self, split: str) -> dict[str, Sequence[str]]:
        return {item.id: item.paragraphs for item in self.dataset.photos(split)}

    def captions(self, role: str, split: str, variants: Sequence[Settings]) -> list[dict[str, str]]:
        """The variants may differ only in how they select."""
        if new := [
            settings for settings in variants if (role, split, settings) not in self._captions
        ]:
            written = CandidateStore(self.dataset, self.progress).sweep(
                self.pipeline(role), self.dataset.photos(split), new
            )
            for index, settings in enumerate(new):
                self._captions[role, split, settings] = {
                    image: texts[index] for image, texts in written.items()
                }
        return [self._captions[role, split, settings] for settings in variants]

    def score(self, captions: Mapping[str, str], split: str = "test") -> Scores:
        return self.scorer.score(captions, self.references(split), self.progress)

    def sweep(self, role: str, split: str, variants: Sequence[Settings]) -> list[Scores]:
        return [self.score(captions, split) for captions in self.captions(role, split, variants)]

    def one(self, role: str, settings: Settings, split: str = "test") -> Scores:
        return self.sweep(role, split, [settings])[0]
