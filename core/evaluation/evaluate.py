"""Systems against references: matching ids, scoring, and everything a reader should be warned of."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.evaluation import significance
from core.evaluation.chair import read_objects
from core.evaluation.metrics import FLAGS, Evidence, References, usable_metrics
from core.evaluation.scorer import NO_JAVA, Scorer, Scores
from core.formats.ids import distinct_ids
from core.formats.pairing import pair
from core.formats.photos import load_photo, photos_in
from core.formats.tables import Row, rows_of
from core.formats.text import is_word
from core.support.errors import ParacapError
from core.support.progress import Progress, silent

if TYPE_CHECKING:
    from core.datasets.dataset import Item

_LACKING = {"references": "reference", "objects": "list of objects", "photo": "photo"}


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

    def folded_warnings(self) -> list[str]:
        """What holds for every system is said once, without their names."""
        first, folded = f"{next(iter(self.systems))}: ", list(self.warnings)
        for problem in (w.removeprefix(first) for w in self.warnings if w.startswith(first)):
            if (each := {f"{name}: {problem}" for name in self.systems}) <= set(folded):
                folded = [problem if warning in each else warning for warning in folded]
        return list(dict.fromkeys(folded))


def _named(ids: Collection[str]) -> str:
    return ", ".join(sorted(ids)[:5]) + (f" and {len(ids) - 5} more" if len(ids) > 5 else "")


def as_references(rows: Sequence[Row]) -> dict[str, list[str]]:
    references: dict[str, list[str]] = {}
    for row in rows:
        if is_word(row.text):
            references.setdefault(row.id, []).append(row.text)
    return references


def as_objects(rows: Sequence[Row]) -> dict[str, set[str]]:
    return {row.id: set(row.text.split(",")) - {""} for row in rows}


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


def _readable(
    photos: Mapping[str, Path | bytes], ids: Collection[str], warnings: list[str]
) -> set[str]:
    """Checked first, so that one broken file does not end a long run late."""
    good = set()
    for image in sorted(ids):
        try:
            load_photo(photos[image])
            good.add(image)
        except ParacapError as error:
            warnings.append(f"{error}; image {image} is left out")
    return good


def _common_images(
    systems: Mapping[str, Mapping[str, str]], evidence: Evidence, warnings: list[str]
) -> set[str]:
    given, references = evidence.given(), evidence.references
    first = next(iter(systems.values()))
    wanted = set(references) or set().union(*systems.values())
    common = set(wanted)
    for name, predictions in systems.items():
        common &= predictions.keys()
        problems = [(wanted - predictions.keys(), "have no prediction and are left out")]
        problems += [
            (predictions.keys() - known.keys(), f"have no {_LACKING[kind]} and are left out")
            for kind, known in given.items()
        ]
        empty = {image for image, text in predictions.items() if not is_word(text)}
        for ids, problem in (*problems, (empty, "have an empty prediction, which scores 0")):
            if ids:
                warnings.append(f"{name}: {len(ids)} images {problem}: {_named(ids)}")
    for kind, known in given.items():
        if not (common := common & known.keys()):
            raise ParacapError(
                f"no image has both a prediction and a {_LACKING[kind]}; predictions have ids like "
                f"{min(first, default='none')}, and {FLAGS[kind][2:]} like {min(known)}"
            )
    if evidence.photo and not (common := _readable(evidence.photo, common, warnings)):
        raise ParacapError(f"no photo can be read ({warnings[-1]})")
    if not common:
        raise ParacapError("no image has a prediction from every system")
    return common


def evaluate_systems(
    systems: Mapping[str, Mapping[str, str]],
    against: References | Evidence,
    scorer: Scorer,
    progress: Progress = silent,
    metrics: Sequence[str] = (),
) -> Evaluation:
    """Scores the images that have all of the evidence and a prediction from every system."""
    evidence = against if isinstance(against, Evidence) else Evidence(against)
    used, warnings = usable_metrics(evidence, metrics), list[str]()
    for kind in evidence.given():
        if not any(kind in metric.reads for metric in used):
            warnings.append(f"{FLAGS[kind]} has no effect: no metric in use reads it")
            without: dict[str, Any] = {kind: {}}
            evidence = replace(evidence, **without)
    common = _common_images(systems, evidence, warnings)
    if any(metric.name == "coco" for metric in used):
        if len(common) == 1:
            warnings.append(
                "CIDEr of a single image is 0: it weighs n-grams by their rarity among the scored "
                "images' references, and with one image none is rare."
            )
        if not scorer.has_java:
            warnings.append(NO_JAVA)
    scores = {
        name: scorer.measure({i: own[i] for i in common}, evidence, metrics, progress)
        for name, own in systems.items()
    }
    return Evaluation(scores, warnings)


def photo_rows(folder: Path) -> list[Row]:
    """One row a photo, with its path as the text."""
    if not (paths := photos_in(folder)):
        raise ParacapError(f"{folder}: not a folder with photos")
    names = [path.relative_to(folder).as_posix() for path in paths]
    return list(map(Row, distinct_ids(names), map(str, paths), names))


def gather(
    systems: Mapping[str, Sequence[Row]],
    references: Sequence[Row],
    objects: Sequence[Row] = (),
    photos: Sequence[Row] = (),
) -> tuple[dict[str, dict[str, str]], Evidence, list[str]]:
    """Predictions and evidence with one id for each image, and warnings about how they were paired."""
    pairing = pair(references or next(iter(systems.values())), systems)
    others = {"objects": objects, "photos": photos}
    extra = pair(pairing.references, {kind: rows for kind, rows in others.items() if rows})
    evidence = Evidence(
        as_references(pairing.references) if references else {},
        as_objects(extra.systems.get("objects", ())),
        {row.id: Path(row.text) for row in extra.systems.get("photos", ())},
    )
    if references and not evidence.references:
        raise ParacapError("the references hold no words")
    predictions = {name: as_predictions(rows, name) for name, rows in pairing.systems.items()}
    return predictions, evidence, [*pairing.notes, *extra.notes]


def evaluate(
    predictions: Mapping[Any, str],
    references: Mapping[Any, str | Sequence[str]] | None = None,
    *,
    objects: str | Path | None = None,
    photos: str | Path | None = None,
    metrics: Sequence[str] = (),
    checker: str | Path | None = None,
) -> dict[str, Any]:
    """The figures of `paracap evaluate`, from captions and one or more references by image id.

    `objects` is a file, and `photos` a folder, as for the command.
    """
    name = "predictions"
    systems, evidence, notes = gather(
        {name: rows_of(predictions, name)},
        rows_of(references or {}, "references"),
        read_objects(Path(objects)) if objects else (),
        photo_rows(Path(photos)) if photos else (),
    )
    if checker:
        evidence = replace(evidence, options={"checker": str(checker)})
        if not any("checker" in metric.reads for metric in usable_metrics(evidence, metrics)):
            notes.append("checker has no effect: no metric in use reads it")
    result = evaluate_systems(systems, evidence, Scorer(), metrics=metrics)
    return Evaluation(result.systems, [*notes, *result.warnings]).summary(name)
