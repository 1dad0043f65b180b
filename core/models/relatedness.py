"""The scorer behind RS: SigLIP's similarities, calibrated to the chance that a sentence is true.

A raw similarity mostly says how specific a sentence is: "The sky is blue" is far from every photo.
So the scorer also sees how near the sentence is to photos in general, and to the best region.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from core.models.base import Model
from core.models.features import Features

_SPREAD = 30  # SigLIP's cosines differ by a few hundredths


@dataclass(frozen=True)
class RelatednessConfig:
    encoder: str
    feature_size: int
    bank_size: int


class RelatednessScorer(Model):
    kind = "relatedness"
    config: RelatednessConfig
    bank: Tensor  # (N, D): unit vectors of training photos

    def __init__(self, config: RelatednessConfig) -> None:
        super().__init__(config)
        self.register_buffer("bank", torch.zeros(config.bank_size, config.feature_size))
        self.weigh = nn.Linear(6, 1)
        nn.init.zeros_(self.weigh.weight)

    def evidence(self, photo: Features, texts: Tensor) -> Tensor:
        """(N, 6) from SigLIP's vectors of sentences (N, D)."""
        texts = normalize(texts.to(self.bank))
        whole = texts @ normalize(photo.overall.to(self.bank), dim=0)
        regions = texts @ normalize(photo.regions.to(self.bank)).T
        others = texts @ self.bank.T
        usual, high = others.mean(1), others.quantile(0.95, dim=1)
        clues = [whole, regions.amax(1), regions.mean(1), high]
        return _SPREAD * torch.stack(
            [*(clue - usual for clue in clues), usual, others.std(1, correction=0)], dim=1
        )

    def forward(self, evidence: Tensor) -> Tensor:
        """Logits (N,)."""
        return self.weigh(evidence)[..., 0]

    @torch.no_grad()
    def rate(self, photo: Features, texts: Tensor) -> list[float]:
        """RS of each sentence, from 0 to 1."""
        return self(self.evidence(photo, texts)).sigmoid().tolist()
