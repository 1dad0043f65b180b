"""How well scores tell true from false."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

from scipy.stats import mannwhitneyu


def auc(scores: Sequence[float], truths: Sequence[bool]) -> float:
    """The chance that a true item outscores a false one; a tie counts half."""
    true, false = list(compress(scores, truths)), list(compress(scores, (not t for t in truths)))
    return float(mannwhitneyu(true, false).statistic) / (len(true) * len(false))
