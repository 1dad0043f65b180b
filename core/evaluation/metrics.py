"""Metrics as an extension point: each image's statistics, and the figures of their sum.

With the two kept apart, a resample of the images is a weighted sum. So every metric gets bootstrap
intervals and a paired test at no cost, corpus-level BLEU and METEOR too.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from core.settings import Settings
from core.support.errors import ParacapError, SettingError
from core.support.plugins import code_digest, failure, summary_of
from core.support.progress import Progress, tracked
from core.support.registry import Registry

if TYPE_CHECKING:
    from core.evaluation.scorer import Scorer

Floats = NDArray[np.float64]
References = Mapping[str, Sequence[str]]
F = TypeVar("F", bound=Callable[..., Any])

FLAGS = {"references": "--references", "objects": "--objects", "photo": "--photos"}
PLACES = ("device", "base_url")  # options that say where a model runs, and are in no signature


@dataclass(frozen=True)
class Evidence:
    """What captions are held against, by image id. A metric runs if it has all that it needs."""

    references: References = field(default_factory=dict)
    objects: Mapping[str, Collection[str]] = field(default_factory=dict)
    photo: Mapping[str, Path | bytes] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # the device, and given settings

    def given(self) -> dict[str, Mapping[str, Any]]:
        return {name: getattr(self, name) for name in FLAGS if getattr(self, name)}


@dataclass(frozen=True)
class Sample:
    """One system's captions, on images that all the evidence covers."""

    captions: Mapping[str, str]
    evidence: Evidence
    tokens: Mapping[str, str]  # each caption and reference, as lower-case words with spaces between
    scorer: Scorer
    progress: Progress

    def pairs(self) -> list[tuple[str, list[str]]]:
        """Each image's caption and references, tokenised."""
        return [
            (
                self.tokens[caption],
                [self.tokens[r] for r in self.evidence.references.get(image, ())],
            )
            for image, caption in self.captions.items()
        ]


@dataclass(frozen=True)
class Metric:
    name: str
    help: str
    statistics: Callable[[Sample], Mapping[str, Sequence[Any]]]  # numbers (images, ...), or texts
    figures: Callable[[Mapping[str, Floats], int], Mapping[str, Floats]]  # (R,) of sums (R, ...)
    needs: tuple[str, ...] = ()  # of Evidence
    reads: tuple[str, ...] = ()  # what it uses where it is given: of Evidence, and of its options
    label: str = ""  # on pages, for the figure that has the metric's name
    signature: str = ""


METRICS: Registry[Metric] = Registry("metric")


def means(sums: Mapping[str, Floats], images: int) -> dict[str, Floats]:
    return {name: values / images for name, values in sums.items()}


def usable_metrics(evidence: Evidence, names: Sequence[str] = ()) -> list[Metric]:
    """The named metrics, or else all that the evidence allows."""
    given = evidence.given()
    for name in names:
        if lacking := [need for need in METRICS.named(name).needs if need not in given]:
            raise SettingError(f"the metric {name} needs {FLAGS[lacking[0]]}")
    return [
        metric
        for metric in METRICS.values()
        if (metric.name in names if names else all(need in given for need in metric.needs))
    ]


def _by_name(name: str, result: Any) -> dict[str, Any]:
    return dict(result) if isinstance(result, Mapping) else {name: result}


def _statistics(
    name: str, function: Callable[..., Any], reads: Collection[str], sample: Sample
) -> dict[str, list[Any]]:
    from core.formats.photos import load_photo

    given = {key: values for key, values in sample.evidence.given().items() if key in reads}
    options = {key: value for key, value in sample.evidence.options.items() if key in reads}
    rows: list[dict[str, Any]] = []
    images = list(sample.captions)
    for image in tracked(images, name, sample.progress) if "photo" in given else images:
        inputs = {key: values[image] for key, values in given.items()}
        if "photo" in inputs:
            inputs["photo"] = load_photo(inputs["photo"]).image
        try:
            found = _by_name(name, function(sample.captions[image], **inputs, **options))
            rows.append({k: v if isinstance(v, str) else float(v) for k, v in found.items()})
        except ParacapError:
            raise
        except Exception as error:
            message = f"the metric {name} failed on image {image} ({failure(error)})"
            raise ParacapError(message) from error
        if {k: type(v) for k, v in rows[-1].items()} != {k: type(v) for k, v in rows[0].items()}:
            raise ParacapError(
                f"the metric {name} gave other statistics for image {image} than for {images[0]}"
            )
        if not all(isinstance(v, str) or math.isfinite(v) for v in rows[-1].values()):
            raise ParacapError(
                f"the metric {name} must give finite numbers; image {image} got {found}"
            )
    return {key: [row[key] for row in rows] for key in rows[0]}


def _totals(
    name: str, total: Callable[[dict[str, float]], Any], sums: Mapping[str, Floats], images: int
) -> dict[str, Floats]:
    """The sums are NumPy's numbers, so a share of nothing is NaN and no error."""
    try:
        with np.errstate(all="ignore"):
            rows = [
                _by_name(name, total({"images": images} | dict(zip(sums, row, strict=True))))
                for row in zip(*sums.values(), strict=True)
            ]
        return {key: np.array([row[key] for row in rows], np.float64) for key in rows[0]}
    except Exception as error:
        raise ParacapError(f"the total of the metric {name} failed ({failure(error)})") from error


def register_metric(
    name: str,
    *,
    total: Callable[[dict[str, float]], Any] | None = None,
    label: str = "",
    help: str = "",
) -> Callable[[F], F]:
    """Decorates `function(caption)`, which returns a number or a dict of them for one image.

    Further parameters say what it reads: `references`, `objects`, `photo`, `device`, `base_url`, or
    a setting. The figures are the means over the images, or what `total` makes of the sums.
    """

    def register(function: F) -> F:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        required = [p.name for p in parameters if p.default is p.empty]
        if strange := [key for key in required if key not in FLAGS]:
            raise SettingError(
                f"the metric {name} cannot be given {strange[0]}; only {', '.join(FLAGS)} may "
                "lack a default"
            )
        known = {*FLAGS, *PLACES, *Settings.options()}
        reads = tuple(p.name for p in parameters if p.name in known)
        metric = Metric(
            name,
            help or summary_of(function),
            lambda sample: _statistics(name, function, reads, sample),
            (lambda sums, images: _totals(name, total, sums, images)) if total else means,
            tuple(required),
            reads,
            label,
            f"{name}:{code_digest(function)[:8] or 'unversioned'}",
        )
        METRICS.add(name, metric, function)
        return function

    return register
