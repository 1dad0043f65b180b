"""Which words have shared a sentence, so that a small captioner keeps to what makes sense.

An LSTM learns grammar from a few thousand paragraphs, but not that a sky is never of brick. So a
word loses score for each earlier word of its sentence that it has never followed in training.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations, groupby

import torch
from torch import Tensor, nn

_NEVER, _ONCE = 6.0, 1.5  # the cost of a pair that training had so often


class Collocations(nn.Module):
    costs: Tensor  # (V, V): of the column's word, anywhere after the row's in one sentence
    is_stop: Tensor  # (V,): what ends a sentence or the paragraph

    def __init__(self, size: int, stops: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("costs", torch.full((size, size), _NEVER))
        self.register_buffer("is_stop", torch.zeros(size, dtype=torch.bool), persistent=False)
        self.is_stop[list(stops)] = True

    def learn(self, paragraphs: Iterable[Sequence[int]]) -> None:
        """What it knew before stays known."""
        stops, counts = self.is_stop.tolist(), torch.zeros(self.costs.shape).numpy()
        for tokens in paragraphs:
            for is_stop, sentence in groupby(tokens, stops.__getitem__):
                for pair in set() if is_stop else set(combinations(sentence, 2)):
                    counts[pair] += 1
        costs = torch.tensor([_NEVER, _ONCE, 0])[torch.from_numpy(counts).clamp(max=2).long()]
        self.costs = self.costs.minimum(costs.to(self.costs))

    def after(self, costs: Tensor | None, tokens: Tensor) -> Tensor:
        """Each word's cost (B, V), once the sentences so far have these tokens (B,) too."""
        more = self.costs[tokens] if costs is None else costs + self.costs[tokens]
        return more.masked_fill_(self.is_stop[tokens, None], 0)

    def applied(self, scores: Tensor, costs: Tensor) -> Tensor:
        """To scores (B, V). Stopping keeps its probability, or sentences would break off."""
        words = scores.masked_fill(self.is_stop, -torch.inf)
        lowered = words - costs
        lost = words.logsumexp(1, keepdim=True) - lowered.logsumexp(1, keepdim=True)
        return torch.where(self.is_stop, scores, lowered + lost)
