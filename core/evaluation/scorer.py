"""One system's captions through the registered metrics."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from cachetools import LRUCache

from core import __version__
from core.evaluation import coco, java
from core.evaluation.metrics import (
    PLACES,
    Evidence,
    Floats,
    Metric,
    References,
    Sample,
    usable_metrics,
)
from core.formats import text
from core.support.errors import ParacapError
from core.support.progress import Progress, silent

NO_JAVA = (
    "Java was not found, so METEOR is left out and the other figures use spaCy's tokens, which "
    "can move them a little. Install a Java runtime, such as OpenJDK, for the standard figures."
)
# The other keys of a summary and of an image's row.
_TAKEN = frozenset(
    "unique_words images signature intervals baseline paired warnings image_id caption".split()
)


def defined(value: float) -> float | None:
    """None for a figure such as a share of nothing, since JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


@dataclass(frozen=True)
class Measured:
    metric: Metric
    numbers: Mapping[str, Floats]  # each (images, ...)
    texts: Mapping[str, Sequence[str]]  # for each image's row alone


@dataclass(frozen=True)
class Scores:
    ids: tuple[str, ...]
    tokens: tuple[tuple[str, ...], ...]  # of each prediction
    measured: Sequence[Measured]
    signature: str

    def _figures(self, weights: Floats | None) -> list[tuple[Metric, str, Floats]]:
        """For resamples (R, images), or without any for each image alone."""
        found, names = [], set(_TAKEN)
        for own in self.measured:
            sums = {k: v if weights is None else weights @ v for k, v in own.numbers.items()}
            figures = own.metric.figures(sums, 1 if weights is None else len(self.ids))
            if taken := names.intersection([*figures, *own.texts]):
                raise ParacapError(
                    f"the metric {own.metric.name} cannot name a figure {min(taken)!r}: that is in use"
                )
            names.update(figures, own.texts)
            found += [(own.metric, name, values) for name, values in figures.items()]
        return found

    def weighted(self, weights: Floats) -> dict[str, Floats]:
        """Each figure (R,) for resamples (R, images) that say how often each image is drawn."""
        return {name: values for _, name, values in self._figures(weights)}

    def labels(self, without: Sequence[str] = ()) -> dict[str, str]:
        """Each figure's name and its label for pages, but for the metrics named in `without`."""
        return {
            name: (name == metric.name and metric.label) or name
            for metric, name, _ in self._figures(np.ones((1, len(self.ids))))
            if metric.name not in without
        }

    def per_image(self) -> list[dict[str, Any]]:
        figures = self._figures(None)
        return [
            {"image_id": image}
            | {name: defined(values[i]) for _, name, values in figures}
            | {name: texts[i] for own in self.measured for name, texts in own.texts.items()}
            for i, image in enumerate(self.ids)
        ]

    def summary(self) -> dict[str, Any]:
        """COCO's metrics are × 100. METEOR is None without Java."""
        whole = self.weighted(np.ones((1, len(self.ids))))
        unique = len({word for words in self.tokens for word in words})
        return (
            ({"METEOR": None} if "CIDEr" in whole else {})
            | {name: defined(values[0]) for name, values in whole.items()}
            | {"unique_words": unique, "images": len(self.ids), "signature": self.signature}
        )


class Scorer:
    """Keeps METEOR running, and remembers texts that it has seen, for the sake of sweeps."""

    def __init__(self) -> None:
        self.has_java, self._lock = java.has_java(), threading.Lock()
        self._meteor: java.Meteor | None = None
        self._tokens: LRUCache[str, str] = LRUCache(50_000)
        self._alignments: LRUCache[tuple[str, ...], list[float]] = LRUCache(50_000)

    def tokenize(self, texts: Sequence[str]) -> dict[str, str]:
        with self._lock:
            found = {line: self._tokens[line] for line in texts if line in self._tokens}
            if new := [line for line in dict.fromkeys(texts) if line not in found]:
                done = (
                    java.tokenize(new)
                    if self.has_java
                    else [" ".join(text.words(line)) for line in new]
                )
                found |= zip(new, done, strict=True)
                self._tokens.update(found)
            return found

    def align(self, prediction: str, references: Sequence[str]) -> list[float]:
        """METEOR's counts for one image."""
        with self._lock:
            if (key := (prediction, *references)) not in self._alignments:
                meteor, self._meteor = self._meteor or java.Meteor(), None  # not kept if it fails
                counts, self._meteor = meteor.statistics(prediction, references), meteor
                if counts[20] == 1 and counts[21:23] == counts[0:2]:
                    counts[20] = 0  # a perfect match is not fragmented
                self._alignments[key] = counts
            return self._alignments[key]

    def score(
        self, predictions: Mapping[str, str], references: References, progress: Progress = silent
    ) -> Scores:
        """Scores the images of `predictions`, each of which needs a reference if any is given."""
        return self.measure(predictions, Evidence(references), progress=progress)

    def measure(
        self,
        predictions: Mapping[str, str],
        evidence: Evidence,
        metrics: Sequence[str] = (),
        progress: Progress = silent,
    ) -> Scores:
        """By the named metrics, or by all that can. The evidence must cover every prediction."""
        captions, references = dict(sorted(predictions.items())), evidence.references
        lines = [*captions.values(), *(r for i in captions for r in references.get(i, ()))]
        # Without references, no figure has to agree with COCO's code, and Java is spared.
        tokens = self.tokenize(lines) if references else {c: " ".join(text.words(c)) for c in lines}
        sample, measured = Sample(captions, evidence, tokens, self, progress), []
        for metric in usable_metrics(evidence, metrics):
            statistics = metric.statistics(sample)
            texts = {k: v for k, v in statistics.items() if isinstance(v[0], str)}
            numbers = {k: np.array(v, np.float64) for k, v in statistics.items() if k not in texts}
            measured.append(Measured(metric, numbers, texts))
        plain = f"images:{len(captions)}|case:lower|punctuation:none|tokens:spacy"
        used = {name for own in measured for name in own.metric.reads}
        signature = [
            f"paracap:{__version__}",
            coco.signature(sample) if references else plain,
            *(own.metric.signature for own in measured),
            *(f"{k}:{v}" for k, v in evidence.options.items() if k in used and k not in PLACES),
        ]
        words = tuple(tuple(tokens[caption].split()) for caption in captions.values())
        return Scores(tuple(captions), words, measured, "|".join(filter(None, signature)))
