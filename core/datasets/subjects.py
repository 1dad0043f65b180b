"""What a paragraph is about: a photo, or an item of a prepared data set. Either gives features."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor

from core.datasets.dataset import Dataset, Item, text_key
from core.formats.photos import Photo, PhotoSource, load_photo
from core.kernels.devices import exclusive
from core.models.encoders import load_encoder, load_siglip
from core.models.features import Features
from core.support.errors import ParacapError

_encoding = threading.RLock()
_looking = threading.Lock()  # so that features which are known never wait for an encoder
_recent: LRUCache[tuple[str, str], Features] = LRUCache(1024)


class Subject(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def digest(self) -> str: ...

    def image(self) -> Image.Image: ...

    def features(self, encoder: str) -> Features: ...

    def text_vector(self, sentence: str, encoder: str) -> Tensor:
        """SigLIP's vector (D,) of a sentence that is to be compared with this subject."""


@lru_cache(maxsize=8192)
def _text_vector(sentence: str, encoder: str, device: torch.device) -> Tensor:
    with exclusive(device), _encoding:
        return load_siglip(encoder, device).encode_texts([sentence])[0]


@dataclass(frozen=True)
class PhotoSubject:
    """Its features are kept in memory, for the last thousand photos."""

    name: str
    digest: str
    source: PhotoSource = field(repr=False, compare=False)
    device: torch.device

    @classmethod
    def of(cls, photo: Photo, device: torch.device) -> PhotoSubject:
        return cls(photo.name, photo.digest, photo, device)

    def image(self) -> Image.Image:
        return load_photo(self.source, self.name).image

    def features(self, encoder: str) -> Features:
        if (known := self._known(encoder)) is None:
            with exclusive(self.device), _encoding:
                if (known := self._known(encoder)) is None:
                    known = load_encoder(encoder, self.device).encode(self.image())
                    with _looking:
                        _recent[self.digest, encoder] = known
        return known

    def _known(self, encoder: str) -> Features | None:
        with _looking:
            return _recent.get((self.digest, encoder))

    def text_vector(self, sentence: str, encoder: str) -> Tensor:
        return _text_vector(sentence, encoder, self.device)


@dataclass(frozen=True)
class StoredSubject:
    """Its features are kept in the data set's cache on disk."""

    dataset: Dataset
    item: Item
    device: torch.device

    @property
    def name(self) -> str:
        return self.item.id

    @property
    def digest(self) -> str:
        return self.item.key

    def image(self) -> Image.Image:
        if not self.item.photo:
            raise ParacapError(
                f"{self.dataset.folder}: holds features, but no photo of {self.name}"
            )
        return load_photo(self.item.photo).image

    def features(self, encoder: str) -> Features:
        with exclusive(self.device), _encoding:
            return self.dataset.encode_photos([self.item], encoder, self.device)[self.item.key]

    def text_vector(self, sentence: str, encoder: str) -> Tensor:
        if encoder != self.dataset.encoder:
            return _text_vector(sentence, encoder, self.device)
        with exclusive(self.device), _encoding:
            return self.dataset.encode_texts([sentence], self.device)[text_key(sentence)].overall
