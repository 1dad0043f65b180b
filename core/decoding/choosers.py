"""How search picks the next tokens: greedily, by sampling, or in beams."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from core.kernels.linear import best_columns


class Chooser(Protocol):
    def __call__(
        self, log_probs: Tensor, totals: Tensor, owners: Tensor, step: int
    ) -> tuple[Tensor | None, Tensor]:
        """Return the rows to extend (None: each row once) and their tokens.

        `log_probs` is (B, V). `totals` (B,) sums each row's earlier ones, and `owners` (B,) says
        which of the requested paragraphs it is.
        """


class Greedy:
    def __call__(
        self, log_probs: Tensor, totals: Tensor, owners: Tensor, step: int
    ) -> tuple[None, Tensor]:
        return None, best_columns(log_probs)


class Sampler:
    """Each paragraph has its own stream of random numbers, so its batch does not change it.

    A paragraph whose seed is None is greedy.
    """

    def __init__(
        self, seeds: Sequence[Sequence[int] | None], steps: int, top_p: float = 1.0
    ) -> None:
        draws = [np.random.default_rng(seed or 0).random(steps, dtype=np.float32) for seed in seeds]
        self._draws, self._top_p = torch.from_numpy(np.stack(draws)), top_p
        self._greedy = torch.tensor([seed is None for seed in seeds]) if None in seeds else None

    def __call__(
        self, log_probs: Tensor, totals: Tensor, owners: Tensor, step: int
    ) -> tuple[None, Tensor]:
        probs = log_probs.exp()
        if self._top_p < 1:
            ranked = probs.sort(dim=1, descending=True).values
            last = (
                (ranked.cumsum(1) < self._top_p).sum(1, keepdim=True).clamp(max=probs.shape[1] - 1)
            )
            probs = probs * (probs >= ranked.gather(1, last))
        running = probs.cumsum(1)
        self._draws = self._draws.to(running.device)
        points = (1 - self._draws[owners, step, None]) * running[:, -1:]  # above 0, so p > 0
        tokens = torch.searchsorted(running, points)[:, 0]
        if self._greedy is not None:
            self._greedy = self._greedy.to(running.device)
            tokens = torch.where(self._greedy[owners], best_columns(log_probs), tokens)
        return None, tokens


class Beams:
    """A photo's beam narrows by one for each hypothesis that ends."""

    def __init__(self, width: int, end: int) -> None:
        self._width, self._end = width, end
        self._ended: Counter[int] = Counter()

    def __call__(
        self, log_probs: Tensor, totals: Tensor, owners: Tensor, step: int
    ) -> tuple[Tensor, Tensor]:
        size, parents, tokens = log_probs.shape[1], [], []
        for owner in owners.unique().tolist():
            rows = (owners == owner).nonzero()[:, 0]
            scores = (totals[rows, None] + log_probs[rows]).flatten()
            best = scores.topk(min(self._width - self._ended[owner], len(scores)))
            places = best.indices[best.values.isfinite()]
            parents.append(rows[places // size])
            tokens.append(places % size)
            self._ended[owner] += int((tokens[-1] == self._end).sum())
        return torch.cat(parents), torch.cat(tokens)
