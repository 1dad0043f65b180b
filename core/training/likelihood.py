"""The log-probability of each written token, which both XE and SCST raise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


class _Picked(torch.autograd.Function):
    """Log-softmax, then one column of each row, with one new (N, V) tensor.

    `cross_entropy` makes three, which are the largest of a training step.
    """

    @staticmethod
    def forward(ctx: Any, scores: Tensor, targets: Tensor) -> Tensor:
        log_probs = scores.log_softmax(1)
        ctx.save_for_backward(log_probs, targets)
        return log_probs.gather(1, targets)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        log_probs, targets = ctx.saved_tensors
        return log_probs.exp_().mul_(-gradient).scatter_add_(1, targets, gradient), None


def token_log_probs(scores: Tensor, sequences: Sequence[Sequence[int]]) -> Tensor:
    """(N,) from scores (N, V). A token that the model may not write, the unknown word, counts 0."""
    targets = [[token] for sequence in sequences for token in sequence]
    picked = _Picked.apply(scores.float(), torch.tensor(targets, device=scores.device))[:, 0]
    return picked.masked_fill(picked.isneginf(), 0)
