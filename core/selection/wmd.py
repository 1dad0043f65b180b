"""Word mover's distance between the sentences of one photo.

Word distances are computed once for all of them, and each pair of sentences is solved once, when
it is first asked for. Words without a vector are left out; a sentence that has none left is at
distance 0 from everything, so that it cannot win by being unknown.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from core.kernels.devices import exclusive
from core.kernels.transport import exact_solver
from core.selection.vectors import WordVectors

Pair = tuple[int, int]
Floats = NDArray[np.float64]


class WordMover:
    def __init__(
        self,
        sentences: Sequence[Sequence[str]],
        vectors: WordVectors,
        device: torch.device | None = None,
    ) -> None:
        """With a `device`, distances come from the batched solver on it; without, they are exact."""
        known = vectors(sorted({word for sentence in sentences for word in sentence}))
        self._words, self._device = list(known), device
        place = {word: index for index, word in enumerate(known)}
        points = np.array(list(known.values()), dtype=np.float64).reshape(
            len(known), -1 if known else 1
        )
        self._costs: Floats = points @ points.T
        squares = self._costs.diagonal().copy()
        for start in range(0, len(squares), 256):  # in place, since the matrix may be large
            rows, own = self._costs[start : start + 256], squares[start : start + 256, None]
            np.sqrt(np.maximum(own + squares - 2 * rows, 0), out=rows)

        bags: dict[tuple[int, ...], int] = {}  # equal sentences share their solutions
        self._bag_of = [
            bags.setdefault(tuple(sorted(place[w] for w in sentence if w in place)), len(bags))
            for sentence in sentences
        ]
        counts = [Counter(bag) for bag in bags]
        self._ids = [np.array(list(count), dtype=np.intp) for count in counts]
        self._masses = [
            np.array(list(count.values()), np.float64) / max(count.total(), 1) for count in counts
        ]
        self._solved: dict[Pair, float] = {}

    def distances(self, rows: Sequence[int], columns: Sequence[int]) -> Floats:
        """(rows, columns), between the sentences at these places."""
        firsts, seconds = [self._bag_of[i] for i in rows], [self._bag_of[i] for i in columns]
        pairs = [(a, b) if a < b else (b, a) for a in firsts for b in seconds]
        fresh = dict.fromkeys(pair for pair in pairs if pair not in self._solved)
        new = [(a, b) for a, b in fresh if a != b and len(self._ids[a]) and len(self._ids[b])]
        if self._device is None:
            self._solved.update((pair, self._exact(*pair)[1]) for pair in new)
        else:
            for start in range(0, len(new), 1024):
                chunk = new[start : start + 1024]
                with exclusive(self._device):
                    self._solved.update(zip(chunk, self._batched(chunk), strict=True))
        return np.array([self._solved.get(pair, 0.0) for pair in pairs]).reshape(
            len(rows), len(columns)
        )

    def flows(self, source: int, target: int) -> list[tuple[str, str, float, float]]:
        """Which words travel to which: both words, the share that moves, and how far."""
        a, b = self._bag_of[source], self._bag_of[target]
        if not (len(self._ids[a]) and len(self._ids[b])):
            return []
        plan = self._exact(a, b)[0]
        moves = [
            (self._ids[a][i], self._ids[b][j], plan[i, j]) for i, j in np.argwhere(plan > 1e-9)
        ]
        return [
            (self._words[i], self._words[j], float(m), float(self._costs[i, j]))
            for i, j, m in moves
        ]

    def _exact(self, a: int, b: int) -> tuple[Floats, float]:
        costs = self._costs.take(self._ids[a], axis=0).take(self._ids[b], axis=1)
        return exact_solver()(self._masses[a], self._masses[b], costs)

    def _batched(self, pairs: Sequence[Pair]) -> list[float]:
        """POT's Sinkhorn solver on padded (B, n, m) costs.

        Mass that both sentences have on one word need not move, so it is taken out first. Left
        in, it would make the solver's small blur a large share of a small distance.
        """
        import ot

        masses = torch.zeros(2, len(pairs), len(self._words), dtype=torch.float64)
        for row, pair in enumerate(pairs):
            for side, bag in enumerate(pair):
                masses[side, row, self._ids[bag]] = torch.from_numpy(self._masses[bag])
        masses = (masses - masses.amin(0)).float().to(self._device)
        moving = masses[0].sum(1)
        width = max(int((masses > 0).sum(2).max()), 1)
        shares, ids = (masses / moving[:, None].clamp(min=1e-9)).topk(width)
        costs = (
            torch.from_numpy(self._costs)
            .float()
            .to(self._device)[ids[0, :, :, None], ids[1, :, None]]
        )
        unit = (torch.einsum("bn,bnm,bm->b", shares[0], costs, shares[1])).clamp(min=1e-9)
        a, b = shares.clamp(min=1e-12)
        result = ot.solve_batch(
            costs / unit[:, None, None], 0.005, a, b, 3000, 1e-3, "log_sinkhorn", grad="detach"
        )
        return list((result.value_linear * unit * moving).tolist())
