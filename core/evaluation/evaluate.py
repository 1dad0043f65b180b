"""Systems against references: matching ids, scoring, and everything a reader should be warned of."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.datasets.dataset import Item
from core.evaluation import significance
from core.evaluation.metrics import NO_JAVA, Scorer, Scores
from core.formats.pairing import pair
from core.formats.tables import Row, rows_of
from core.formats.text import is_word
from core.support.errors import ParacapError
from core.support.progress import Progress, silent

References = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Evaluation:
    systems: Mapping[str, Scores]  # all on the same images
    warnings: Sequence[str]

    def summary(self, name: str, baseline: str | None = None, source: str = "") -> dict[str, Any]:
        """What `evaluate --format json` prints. `source` names the model's settings, if any."""
        scores = self.systems[name]
        summary = scores.summary() | {"intervals": significance.intervals(scores)}
        summary["signature"] = "|".join(
            filter(None, [scores.signature, significance.SIGNATURE, source])
        )
        if baseline is not None:
            summary["baseline"] = self.systems[baseline].summary()
            summary["paired"] = significance.paired(scores, self.systems[baseline])
        return summary | {"warnings": list(self.warnings)}


def _named(ids: Collection[str]) -> str:
    return ", ".join(sorted(ids)[:5]) + (f" and {len(ids) - 5} more" if len(ids) > 5 else "")


def as_references(rows: Sequence[Row]) -> dict[str, list[str]]:
    references: dict[str, list[str]] = {}
    for row in rows:
        if is_word(row.text):
            references.setdefault(row.id, []).append(row.text)
    return references


def as_predictions(rows: Sequence[Row], name: str) -> dict[str, str]:
    predictions: dict[str, str] = {}
    for row in rows:
        if predictions.setdefault(row.id, row.text) != row.text:
            raise ParacapError(f"{name}: image {row.id} has two different predictions; keep one")
    return predictions


def seen_warning(model: str, seen: Collection[str], items: Sequence[Item]) -> list[str]:
    known = [item.id for item in items if any(mark in seen for mark in item.fingerprints)]
    message = f"{model} was trained on {len(known)} of these {len(items)} images, so its scores are too high"
    return [f"{message}: {_named(known)}"] if known else []


def evaluate_systems(
    systems: Mapping[str, Mapping[str, str]],
    references: References,
    scorer: Scorer,
    progress: Progress = silent,
) -> Evaluation:
    """Scores the images that have a reference and a prediction from every system."""
    common, warnings = set(references), []
    for name, predictions in systems.items():
        common &= predictions.keys()
        for ids, problem in (
            (references.keys() - predictions.keys(), "have no prediction and are left out"),
            (predictions.keys() - references.keys(), "have no reference and are left out"),
            (
                [i for i, text in predictions.items() if not is_word(text)],
                "have an empty prediction, which scores 0",
            ),
        ):
            if ids:
                warnings.append(f"{name}: {len(ids)} images {problem}: {_named(ids)}")
    if not common:
        first = next(iter(systems.values()))
        raise ParacapError(
            f"no image has both a prediction and a reference; predictions have ids like "
            f"{min(first, default='none')}, and references like {min(references, default='none')}"
        )
    if len(common) == 1:
        warnings.append(
            "CIDEr of a single image is 0: it weighs n-grams by their rarity among the scored "
            "images' references, and with one image none is rare."
        )
    if not scorer.has_java:
        warnings.append(NO_JAVA)
    scores = {
        name: scorer.score({i: own[i] for i in common}, references, progress)
        for name, own in systems.items()
    }
    return Evaluation(scores, warnings)


def evaluate(
    predictions: Mapping[Any, str], references: Mapping[Any, str | Sequence[str]]
) -> dict[str, Any]:
    """The figures of `paracap evaluate`, from captions and one or more references by image id."""
    name = "predictions"
    pairing = pair(rows_of(references, "references"), {name: rows_of(predictions, name)})
    own, truth = as_predictions(pairing.systems[name], name), as_references(pairing.references)
    return evaluate_systems({name: own}, truth, Scorer()).summary(name)
