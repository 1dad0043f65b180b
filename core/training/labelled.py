"""Photos with labelled sentences: those of a data set, and drawings whose truth is known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from core.datasets.dataset import Dataset, Item
from core.formats.ids import canonical_id
from core.formats.labels import Label, read_labels
from core.models.encoders import load_encoder
from core.support.errors import ParacapError, SettingError
from core.support.progress import Progress, tracked
from core.support.storage import digest_of
from core.training.drawings import draw


@dataclass(frozen=True)
class Labelled:
    key: str  # of its features in the data set's cache
    paragraphs: Sequence[str]
    labels: Sequence[Label]


def labels_by_item(path: str, dataset: Dataset) -> Mapping[str, Sequence[Label]]:
    """By `Item.id`, for the data set's photos that have any."""
    if not path:
        raise SettingError("this task needs --labels, a file of labelled sentences")
    labels = read_labels(Path(path))
    found = {
        i.id: labels[image]
        for i in dataset.items
        if i.key and (image := canonical_id(i.id)) in labels
    }
    if not any(item.id in found for item in dataset.split("train")):
        raise ParacapError(
            f"{path}: none of its images, such as {next(iter(labels))}, is a training photo of {dataset.folder}"
        )
    return found


def labelled_photos(items: Sequence[Item], labels: Mapping[str, Sequence[Label]]) -> list[Labelled]:
    return [Labelled(item.key, item.paragraphs, labels.get(item.id, ())) for item in items]


def labelled_drawings(
    count: int, dataset: Dataset, encoder: str, device: torch.device, progress: Progress
) -> list[Labelled]:
    """The first drawings, whose features join the data set's cache."""
    cache, found = dataset.cache(encoder), []
    for seed in tracked(range(count), "Drawing", progress):
        drawing = draw(seed)
        key = digest_of(drawing.image.tobytes())
        if key not in cache:
            cache[key] = load_encoder(encoder, device).encode(drawing.image)
        labels = [Label(sentence, True) for sentence in drawing.sentences]
        labels += [Label(false.sentence, False, (false.wrong,)) for false in drawing.false]
        found.append(Labelled(key, [drawing.paragraph], labels))
    return found
