"""CIDEr-D as a reward: pycocoevalcap's figure, with the references' vectors computed once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.formats.text import ngrams

ORDERS = 4
SIGMA = 6.0


@dataclass(frozen=True)
class _Vector:
    grams: NDArray[np.int64]  # (G,): sorted ids of its n-grams that stand in some reference
    weights: NDArray[np.float64]  # (G,): count × idf
    norms: NDArray[np.float64]  # (ORDERS,); 1 in place of 0
    length: int  # in bigrams, as the original code counts it


class CiderD:
    def __init__(self, references: Sequence[Sequence[Sequence[str]]]) -> None:
        """`references[i]` holds image i's tokenised references; they also give the idf."""
        frequency: Counter[tuple[str, ...]] = Counter()
        for texts in references:
            frequency.update(
                list(
                    dict.fromkeys(g for t in texts for n in range(ORDERS) for g in ngrams(t, n + 1))
                )
            )
        self._ids = {gram: index for index, gram in enumerate(frequency)}
        self._order = np.array([len(gram) - 1 for gram in frequency], dtype=np.int64)
        self._unseen = math.log(len(references))
        self._idf = self._unseen - np.log(np.array(list(frequency.values()), dtype=np.float64))
        self._references = [[self._vector(text) for text in texts] for texts in references]

    def _vector(self, text: Sequence[str]) -> _Vector:
        counts: Counter[tuple[str, ...]] = Counter()
        for n in range(ORDERS):
            counts.update(ngrams(text, n + 1))
        size = len(counts)
        ids = np.fromiter(map(self._ids.get, counts, [-1] * size), np.int64, size)
        weights = np.fromiter(counts.values(), np.float64, size)
        known = ids >= 0
        weights *= np.where(known, self._idf[ids], self._unseen)
        orders = np.fromiter(map(len, counts), np.int64, size) - 1
        norms = np.sqrt(np.bincount(orders, weights**2, ORDERS))
        ranked = ids.argsort()[size - known.sum() :]
        return _Vector(
            ids[ranked], weights[ranked], np.where(norms > 0, norms, 1), max(len(text) - 1, 0)
        )

    def score(self, text: Sequence[str], images: Sequence[int], sigma: float = SIGMA) -> float:
        """The mean over all references of `images`. `sigma` widens or narrows the length penalty."""
        own = self._vector(text)
        references = [vector for image in images for vector in self._references[image]]
        if not len(own.grams):
            return 0.0
        grams = np.concatenate([vector.grams for vector in references])
        weights = np.concatenate([vector.weights for vector in references])
        places = own.grams.searchsorted(grams).clip(max=len(own.grams) - 1)
        overlap = np.minimum(own.weights[places], weights) * weights * (own.grams[places] == grams)
        owners = np.repeat(np.arange(len(references)), [len(vector.grams) for vector in references])
        sums = np.bincount(owners * ORDERS + self._order[grams], overlap, len(references) * ORDERS)
        cosines = sums.reshape(-1, ORDERS) / (own.norms * [vector.norms for vector in references])
        gaps = np.array([own.length - vector.length for vector in references])
        return float(10 * cosines.sum(1) @ np.exp(-(gaps**2) / (2 * sigma**2)) / cosines.size)
