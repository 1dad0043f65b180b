"""Bootstrap intervals over images, and the paired test of two systems."""

from __future__ import annotations

import numpy as np

from core.evaluation.metrics import Floats
from core.evaluation.scorer import Scores
from core.support.errors import ParacapError

RESAMPLES = 2000
SIGNATURE = f"bootstrap:{RESAMPLES}-seed0-95%"


def _resampled(scores: Scores) -> dict[str, Floats]:
    """Every system with these images gets the same resamples. CIDEr keeps the whole set's idf."""
    count = len(scores.ids)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return scores.weighted(weights.astype(np.float64))


def _interval(values: Floats) -> list[float]:
    return list(np.percentile(values, [2.5, 97.5]).tolist())


def intervals(scores: Scores) -> dict[str, list[float]]:
    """A resample in which a figure is not defined does not count towards it."""
    usable = {name: values[np.isfinite(values)] for name, values in _resampled(scores).items()}
    return {name: _interval(values) for name, values in usable.items() if len(values)}


def paired(system: Scores, baseline: Scores) -> dict[str, dict[str, float]]:
    """For each figure: the system less the baseline, its 95% interval, and a two-sided p."""
    if system.ids != baseline.ids:
        raise ParacapError("a paired test needs both systems on the same images")
    ours, theirs, other = system.summary(), baseline.summary(), _resampled(baseline)
    results = {}
    for name, values in _resampled(system).items():
        both = np.isfinite(values) & np.isfinite(other[name])
        if None in (ours[name], theirs[name]) or not both.any():
            continue
        gaps = values[both] - other[name][both]
        low, high = _interval(gaps)
        tail = min(int((gaps <= 0).sum()), int((gaps >= 0).sum()))
        p = min(1.0, 2 * (tail + 1) / (len(gaps) + 1)) if len(system.ids) > 1 else 1.0
        results[name] = {"difference": ours[name] - theirs[name], "low": low, "high": high, "p": p}
    return results
