"""What Up-Down does to raw SigLIP vectors, so that a paragraph can stand in for its photo.

Photos and texts lie in one space but in two clusters. Each is centred on its own mean, and a
photo's vectors are then drawn towards the nearest training paragraphs, the bank. A model that was
trained on photos alone has an empty bank, and only centres.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from core.models.features import Features

BANK_TEMPERATURE = 0.05


def centred(vectors: Tensor, mean: Tensor) -> Tensor:
    return normalize(normalize(vectors.float(), dim=-1) - mean, dim=-1)


def mean_direction(vectors: Tensor) -> Tensor:
    return normalize(vectors.float(), dim=-1).mean(0)


class SharedSpace(nn.Module):
    photo_mean: Tensor  # (D,)
    region_mean: Tensor  # (D,)
    text_mean: Tensor  # (D,)
    bank: Tensor  # (N, D)

    def __init__(self, size: int, bank_size: int) -> None:
        super().__init__()
        for name in ("photo_mean", "region_mean", "text_mean"):
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("bank", torch.zeros(bank_size, size))

    def fit(self, photos: Sequence[Features], texts: Tensor) -> None:
        """From training photos, and the raw vectors (N, D) of the paragraphs that stand in."""
        if photos:
            self.photo_mean.copy_(mean_direction(torch.stack([photo.overall for photo in photos])))
            self.region_mean.copy_(mean_direction(torch.cat([photo.regions for photo in photos])))
        if len(texts):
            self.text_mean.copy_(mean_direction(texts))
            self.bank.copy_(centred(texts, self.text_mean))

    def forward(self, vectors: Tensor, is_text: Tensor) -> Tensor:
        """(B, 1 + K, D), the global vector first, to the same with entries of about unit size."""
        means = torch.cat(
            [self.photo_mean[None], self.region_mean.expand(vectors.shape[1] - 1, -1)]
        )
        result = centred(vectors, torch.where(is_text[:, None, None], self.text_mean, means))
        if len(self.bank):
            photos = result[~is_text]
            nearby = (photos @ self.bank.T / BANK_TEMPERATURE).softmax(-1) @ self.bank
            result[~is_text] = normalize(photos + normalize(nearby, dim=-1), dim=-1).float()
        return result * vectors.shape[-1] ** 0.5
