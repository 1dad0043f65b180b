"""A captioner's training pairs, read from disk as they are needed.

A paragraph without a photo is shown as its own noisy SigLIP vector, or as a real photo that looks
like it. The first is exact in content, and the second is what the model will meet in use.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from core.datasets.dataset import Dataset, Item, text_key
from core.models.features import Features
from core.models.space import centred, mean_direction
from core.support.errors import ParacapError
from core.support.progress import Progress
from core.training.settings import CaptionerSettings

LOOKALIKES = 4  # photos that may take a stand-in's place


class Corpus:
    def __init__(
        self,
        dataset: Dataset,
        encoder: str,
        settings: CaptionerSettings,
        device: torch.device,
        progress: Progress,
    ) -> None:
        self._settings = settings
        own = encoder == dataset.encoder  # another encoder cannot read stand-ins
        self.items = dataset.split("train") if own else dataset.photos("train")
        if not self.items:
            raise ParacapError(f"{dataset.folder}: the train split has no photos")
        self.pairs = [(item, paragraph) for item in self.items for paragraph in item.paragraphs]
        self.validation = dataset.photos("val")[: settings.validation_images]
        self.cache = dataset.encode_photos(
            [*self.items, *self.validation], encoder, device, progress
        )
        self.stand_ins = [paragraph for item, paragraph in self.pairs if not item.key]
        self.photos: list[Item] = dataset.photos("train") + (
            dataset.split("unlabelled") if own else []
        )
        self.written = [item for item in self.items if not item.labelled_by]
        self.can_match = own and all(
            text_key(item.paragraphs[0]) in self.cache for item in self.written
        )

    def vectors(self, keys: Sequence[str]) -> Tensor:
        """The global vectors (N, D)."""
        return torch.stack([self.cache[key].overall for key in keys]) if keys else torch.zeros(0, 0)

    @cached_property
    def _texts(self) -> tuple[Tensor, Tensor]:
        """The centred vector of each written item's first paragraph (N, D), and their mean (D,)."""
        raw = self.vectors([text_key(item.paragraphs[0]) for item in self.written])
        return centred(raw, mean_direction(raw)), mean_direction(raw)

    @cached_property
    def _photos(self) -> Tensor:
        raw = self.vectors([item.key for item in self.photos])
        return centred(raw, mean_direction(raw))

    def neighbours(self, photo: int, count: int) -> list[int]:
        """The places in `written` of the paragraphs nearest to one of `photos`."""
        texts = self._texts[0]
        return (texts @ self._photos[photo]).topk(min(count, len(texts))).indices.tolist()

    def features(self, item: Item, paragraph: str, seed: Sequence[int]) -> Features:
        if item.key:
            return self.cache[item.key]
        random, text, mean = (
            np.random.default_rng(seed),
            self.cache[text_key(paragraph)],
            self._texts[1],
        )
        if self.photos and random.random() < self._settings.lookalikes:
            nearest = (self._photos @ centred(text.overall, mean)).topk(
                min(LOOKALIKES, len(self.photos))
            )
            return self.cache[self.photos[random.choice(nearest.indices.tolist())].key]
        unit = normalize(text.overall.float(), dim=0)
        noise = normalize(
            torch.from_numpy(random.standard_normal(len(unit), dtype=np.float32)), dim=0
        )
        return replace(text, overall=unit + noise * self._settings.noise * (unit - mean).norm())
