"""The COCO metrics and the papers' diversity figures.

Each image's statistics are kept apart from their sum. A resample of the images is then a weighted
sum, which makes bootstrap intervals cheap, for corpus-level BLEU and METEOR too.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from core import __version__
from core.evaluation import java
from core.formats import text
from core.support.errors import ParacapError
from core.support.progress import Progress, silent, tracked

Floats = NDArray[np.float64]

METRICS = ("METEOR", "CIDEr", "BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "ROUGE-L")
MEANS = (
    "words_per_paragraph",
    "repeated_trigrams",
    "shared_trigrams",
    "unique_words_per_paragraph",
)
NO_JAVA = (
    "Java was not found, so METEOR is left out and the other figures use spaCy's tokens, which "
    "can move them a little. Install a Java runtime, such as OpenJDK, for the standard figures."
)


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


@dataclass(frozen=True)
class Scores:
    ids: tuple[str, ...]
    tokens: tuple[tuple[str, ...], ...]  # of each prediction
    statistics: Mapping[str, Floats]  # each (images, ...)
    signature: str

    def _figures(self, sums: Mapping[str, Floats], images: float) -> dict[str, Floats]:
        figures = {name: sums[name] / images for name in ("CIDEr", "ROUGE-L", *MEANS)}
        figures |= {f"BLEU-{n + 1}": 100 * column for n, column in enumerate(_bleu(sums["BLEU"]).T)}
        if "METEOR" in sums:
            figures["METEOR"] = 100 * _meteor(sums["METEOR"])
        return {name: figures[name] for name in (*METRICS, *MEANS) if name in figures}

    def weighted(self, weights: Floats) -> dict[str, Floats]:
        """Each figure (R,) for resamples (R, images) that say how often each image is drawn."""
        return self._figures(
            {name: weights @ values for name, values in self.statistics.items()}, len(self.ids)
        )

    def per_image(self) -> list[dict[str, Any]]:
        figures = self._figures(self.statistics, 1)
        return [
            {"image_id": image} | {k: float(v[i]) for k, v in figures.items()}
            for i, image in enumerate(self.ids)
        ]

    def summary(self) -> dict[str, Any]:
        """Metrics are × 100. METEOR is None without Java."""
        figures = {
            name: float(value[0])
            for name, value in self.weighted(np.ones((1, len(self.ids)))).items()
        }
        unique = len({word for words in self.tokens for word in words})
        return (
            {"METEOR": None}
            | figures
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

    def _align(self, prediction: str, references: Sequence[str]) -> list[float]:
        with self._lock:
            if (key := (prediction, *references)) not in self._alignments:
                meteor, self._meteor = self._meteor or java.Meteor(), None  # not kept if it fails
                counts, self._meteor = meteor.statistics(prediction, references), meteor
                if counts[20] == 1 and counts[21:23] == counts[0:2]:
                    counts[20] = 0  # a perfect match is not fragmented
                self._alignments[key] = counts
            return self._alignments[key]

    def score(
        self,
        predictions: Mapping[str, str],
        references: Mapping[str, Sequence[str]],
        progress: Progress = silent,
    ) -> Scores:
        """Scores the images of `predictions`, each of which needs a reference."""
        ids = tuple(sorted(predictions))
        tokenised = self.tokenize([line for i in ids for line in (predictions[i], *references[i])])
        pairs = [(tokenised[predictions[i]], [tokenised[r] for r in references[i]]) for i in ids]
        if not any(r for _, refs in pairs for r in refs):
            raise ParacapError("the references hold no words")
        words = [tuple(prediction.split()) for prediction, _ in pairs]
        theirs = [{gram for r in refs for gram in text.ngrams(r.split(), 3)} for _, refs in pairs]
        cider = Cider().compute_score(
            dict(enumerate(r for _, r in pairs)), dict(enumerate([p] for p, _ in pairs))
        )
        statistics: dict[str, Any] = {
            "CIDEr": 100 * cider[1],
            "BLEU": [_bleu_counts(*pair) for pair in pairs],
            "ROUGE-L": [100 * Rouge().calc_score([prediction], refs) for prediction, refs in pairs],
            "words_per_paragraph": [len(own) for own in words],
            "repeated_trigrams": [text.repeated_trigrams(own) for own in words],
            "shared_trigrams": [
                len(t.intersection(text.ngrams(own, 3)))
                for own, t in zip(words, theirs, strict=True)
            ],
            "unique_words_per_paragraph": [len(set(own)) for own in words],
        }
        if self.has_java:
            statistics["METEOR"] = [
                self._align(*pair) for pair in tracked(pairs, "METEOR", progress)
            ]
        counts = {len(refs) for _, refs in pairs}
        signature = (
            f"paracap:{__version__}|pycocoevalcap:{version('pycocoevalcap')}|images:{len(ids)}"
            f"|refs:{counts.pop() if len(counts) == 1 else 'varied'}|case:lower|punctuation:none"
            f"|tokens:{'ptb' if self.has_java else 'spacy'}|meteor:{'1.5-en-norm' if self.has_java else 'none'}"
            "|cider:D-sigma6-idf-of-scored-images|bleu:closest"
        )
        return Scores(
            ids,
            tuple(words),
            {k: np.array(v, np.float64) for k, v in statistics.items()},
            signature,
        )
