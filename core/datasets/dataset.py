"""A prepared data set: `dataset.json`, and a feature cache for each encoder that has read it."""

from __future__ import annotations

import dataclasses
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from core.datasets.cache import FeatureCache
from core.formats.photos import load_photo
from core.formats.splits import SPLITS
from core.formats.tables import Row
from core.formats.text import fingerprint
from core.kernels.devices import exclusive
from core.models.encoders import BOTTOM_UP, load_encoder, load_siglip
from core.models.features import Features
from core.support.errors import ParacapError
from core.support.progress import Progress, batches, silent, tracked
from core.support.storage import digest_of, read_document, write_document

INDEX = "dataset.json"


@dataclass(frozen=True)
class Item:
    id: str
    split: str  # train, val, test, or unlabelled
    paragraphs: Sequence[str]
    photo: str = ""  # its path
    key: str = ""  # of its features; empty where the paragraph stands in for the photo
    labelled_by: str = ""  # the model that wrote the paragraph, if no person did

    @property
    def fingerprints(self) -> set[str]:
        """What a checkpoint remembers, to notice when it is scored on its own training data."""
        return {self.key[:12], *map(fingerprint, self.paragraphs)} - {""}

    def rows(self) -> list[Row]:
        """Its paragraphs, as references to pair predictions with."""
        return [Row(self.id, paragraph, self.photo) for paragraph in self.paragraphs]


def text_key(text: str) -> str:
    return digest_of(text.encode())


@dataclass(frozen=True)
class Dataset:
    folder: Path
    encoder: str
    items: Sequence[Item]
    skipped: Sequence[Sequence[str]] = ()  # what, and why
    layout: str = ""  # how the source was read

    @classmethod
    def open(cls, folder: Path) -> Dataset:
        if not (folder / INDEX).is_file():
            raise ParacapError(f"{folder}: not a prepared data set; make one with paracap prepare")
        document = read_document(folder / INDEX, "dataset")
        try:
            items = [Item(**item) for item in document["items"]]
            return cls(
                folder, document["encoder"], items, document["skipped"], document.get("layout", "")
            )
        except (KeyError, TypeError) as error:
            raise ParacapError(f"{folder / INDEX}: damaged; run paracap prepare again") from error

    def save(self) -> None:
        items = [dataclasses.asdict(item) for item in self.items]
        write_document(
            self.folder / INDEX,
            "dataset",
            {
                "encoder": self.encoder,
                "items": items,
                "skipped": self.skipped,
                "layout": self.layout,
            },
        )

    @property
    def digest(self) -> str:
        """Of the content alone, so the folder and the photos may move."""
        return digest_of(json.dumps([(i.split, i.paragraphs, i.key) for i in self.items]).encode())

    def split(self, name: str) -> list[Item]:
        return [item for item in self.items if item.split == name]

    def photos(self, split: str) -> list[Item]:
        """The items of a split that a model can be shown."""
        return [item for item in self.split(split) if item.key]

    def cache(self, encoder: str | None = None) -> FeatureCache:
        return FeatureCache(self.folder / "features", encoder or self.encoder)

    def encode_photos(
        self, items: Sequence[Item], encoder: str, device: torch.device, progress: Progress = silent
    ) -> FeatureCache:
        """The encoder's cache, after adding the items that it lacks."""
        cache = self.cache(encoder)
        for item in tracked(
            [i for i in items if i.key and i.key not in cache], "Encoding photos", progress
        ):
            if encoder == BOTTOM_UP == self.encoder:
                raise ParacapError(
                    f"{self.folder}: the features of {item.id} are missing or damaged; "
                    "run paracap prepare again"
                )
            if not item.photo:
                raise ParacapError(
                    f"{self.folder}: holds {self.encoder} features and no photos, but {encoder} is needed"
                )
            photo = load_photo(item.photo)
            if self.encoder.partition(":")[2] and photo.digest != item.key:
                raise ParacapError(f"{item.photo}: has changed; run paracap prepare again")
            with exclusive(device):
                cache[item.key] = load_encoder(encoder, device).encode(photo.image)
        return cache

    def encode_texts(
        self, texts: Sequence[str], device: torch.device, progress: Progress = silent
    ) -> FeatureCache:
        """The data set's own cache, after adding SigLIP's vectors of the texts, by `text_key`."""
        cache = self.cache()
        missing = [text for text in dict.fromkeys(texts) if text_key(text) not in cache]
        for batch in batches(missing, 16, "Encoding texts", progress):
            with exclusive(device):
                vectors = load_siglip(self.encoder, device).encode_texts(batch)
            for text, vector in zip(batch, vectors, strict=True):
                cache[text_key(text)] = Features.of(
                    self.encoder, vector, vector.new_zeros(0, len(vector))
                )
        return cache

    def summary(self) -> dict[str, Any]:
        counts = {
            split: {
                "images": len(items := self.split(split)),
                "paragraphs": sum(len(item.paragraphs) for item in items),
                "stand_ins": sum(not item.key for item in items),
                "model_labelled": sum(bool(item.labelled_by) for item in items),
            }
            for split in SPLITS
        }
        reasons = Counter(reason for _, reason in self.skipped)
        return {
            "layout": self.layout,
            "splits": counts,
            "unlabelled": len(self.split("unlabelled")),
            "skipped": dict(reasons),
        }
