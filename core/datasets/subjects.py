"""What a paragraph is about: a photo, or an item of a prepared data set. Either gives features."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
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
_recent: LRUCache[tuple[str, str], Features] = LRUCache(
    2**25, lambda own: own.regions.nbytes + own.overall.nbytes
)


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
    """Its features are kept in memory, up to 32 MB: 2,000 photos' from SigLIP, 250 from SmolVLM."""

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
        return self._known(encoder) or _encoded([self], encoder)[self.digest]

    def _known(self, encoder: str) -> Features | None:
        with _looking:
            return _recent.get((self.digest, encoder))

    def text_vector(self, sentence: str, encoder: str) -> Tensor:
        return _text_vector(sentence, encoder, self.device)


def _encoded(photos: Sequence[PhotoSubject], encoder: str) -> dict[str, Features]:
    """By digest."""
    with exclusive(device := photos[0].device), _encoding:
        found = {photo.digest: own for photo in photos if (own := photo._known(encoder))}
        if new := {photo.digest: photo for photo in photos if photo.digest not in found}:
            encode = load_encoder(
                encoder, device
            ).encode_many  # first: a caller may leave meanwhile
            found |= zip(new, encode([photo.image() for photo in new.values()]), strict=True)
            with _looking:
                _recent.update({(digest, encoder): found[digest] for digest in new})
    return found


def encode_together(subjects: Iterable[Subject], encoder: str) -> None:
    """Encode the photos among them in one call, so that `features` finds each in memory."""
    if new := [s for s in subjects if isinstance(s, PhotoSubject) and not s._known(encoder)]:
        _encoded(new, encoder)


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
