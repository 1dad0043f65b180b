"""The trigram penalty of Melas-Kyriazi et al.: the score of word w falls by α·k_w.

k_w counts how often the trigram that w would complete already stands in the paragraph.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor


def penalise(scores: Tensor, history: Tensor, alpha: float | Tensor) -> Tensor:
    """Scores (B, V) of the token after `history` (B, T), with one α or one for each row (B, 1).

    The argument stays as it was.
    """
    if history.shape[1] < 3:
        return scores
    same_start = (history[:, :-2] == history[:, -2:-1]) & (history[:, 1:-1] == history[:, -1:])
    return scores.scatter_add(1, history[:, 2:], same_start.to(scores.dtype) * -alpha)


def penalise_sequences(scores: Tensor, sequences: Sequence[Sequence[int]], alpha: float) -> Tensor:
    """The same at every token of known sequences, whose scores (N, V) lie end to end."""
    if alpha == 0:
        return scores
    places, offset = [], 0
    for sequence in sequences:
        tokens = torch.tensor(sequence)
        pairs = torch.stack([tokens[:-2], tokens[1:-1]], dim=1)  # pair i comes before token i + 2
        now, before = (pairs[:, None] == pairs).all(2).tril(-1).nonzero().T
        places.append(torch.stack([offset + now + 2, tokens[before + 2]]))
        offset += len(sequence)
    rows, columns = torch.cat(places, dim=1).to(scores.device)
    return scores.index_put((rows, columns), scores.new_tensor(-alpha), accumulate=True)
