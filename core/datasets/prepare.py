"""From a source to a prepared data set. Run again, it encodes only what the cache lacks."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from core.datasets.dataset import INDEX, Dataset, Item
from core.formats.collections import Entry, read_source
from core.formats.columns import Columns
from core.formats.ids import as_name, canonical_id
from core.formats.photos import load_photo, photos_in
from core.formats.splits import seeded_splits
from core.formats.tables import KNOWN_COLUMNS
from core.kernels.devices import exclusive
from core.models.encoders import BOTTOM_UP, DEFAULT_ENCODER, load_encoder
from core.models.features import Features
from core.support.errors import ParacapError, SettingError, first_line
from core.support.progress import Progress, silent, tracked
from core.support.scratch import remove_abandoned
from core.support.storage import digest_of

NO_PHOTO = "no photo"


class _Unreadable(ParacapError):
    """One entry's file, which stops no other."""


def prepare(
    source: Path,
    out: Path,
    device: torch.device,
    *,
    photos: Sequence[Path] = (),
    columns: Columns = KNOWN_COLUMNS,
    features: Path | None = None,
    encoder: str = DEFAULT_ENCODER,
    stand_ins: bool = False,
    unlabelled: Path | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Dataset:
    """Read a source, cache its features in `out`, and write the index last."""
    if features and (stand_ins or unlabelled):
        raise SettingError(
            "stand-ins and unlabelled photos need SigLIP's features, not precomputed ones"
        )
    for folder in (features, unlabelled):
        if folder and not folder.is_dir():
            raise ParacapError(f"{folder}: no such folder")
    if (out / INDEX).exists():
        Dataset.open(out)  # never replace a newer format or someone else's file
    read = read_source(source, photos, columns)
    entries = list(read.entries)
    if unlabelled:
        entries += [
            Entry(as_name(p.name), (), p.resolve(), "unlabelled") for p in photos_in(unlabelled)
        ]
    dataset = Dataset(out, BOTTOM_UP if features else encoder, (), layout=read.layout)
    for folder in (out, dataset.cache().folder):
        remove_abandoned(folder)
    paths = _feature_files(entries, features) if features else [entry.photo for entry in entries]

    items, skipped = [], read.skipped
    for entry, path in tracked(list(zip(entries, paths, strict=True)), "Reading photos", progress):
        try:
            key = "" if path is None else _cache(path, dataset, device)
        except _Unreadable as error:
            skipped.append((entry.id, str(error).removeprefix(f"{path}: ")))
            continue
        if key or (stand_ins and entry.split in ("train", "")):
            items.append(Item(entry.id, entry.split, entry.paragraphs, str(entry.photo or ""), key))
        else:
            skipped.append((entry.id, "no features" if features else NO_PHOTO))

    dataset = replace(dataset, items=_with_splits(items, seed, skipped), skipped=skipped)
    if not any(item.key and item.paragraphs for item in dataset.items):
        example = f" ({skipped[0][0]}: {skipped[0][1]})" if skipped else ""
        raise ParacapError(f"{source}: no image has both a caption and a readable photo{example}")
    if stand_ins or unlabelled:
        dataset.encode_texts(
            [p for item in dataset.split("train") for p in item.paragraphs], device, progress
        )
    dataset.save()
    return dataset


def _feature_files(entries: Sequence[Entry], folder: Path) -> list[Path | None]:
    """Named after the images' ids, or else, if that finds more of them, after their files."""
    arrays = {canonical_id(path.stem): path for path in folder.rglob("*.npz")}
    by_id = [arrays.get(entry.id) for entry in entries]
    by_file = [arrays.get(canonical_id(entry.file)) for entry in entries]
    return min(by_id, by_file, key=lambda paths: paths.count(None))


def _cache(path: Path, dataset: Dataset, device: torch.device) -> str:
    """Put one file's features in the cache, and return their key."""
    cache = dataset.cache()
    if dataset.encoder == BOTTOM_UP:
        features = _read_bottom_up(path)
        key = digest_of(features.regions.numpy().tobytes())
        if key not in cache:
            cache[key] = features
        return key
    try:
        photo = load_photo(path)
    except ParacapError as error:
        raise _Unreadable(error) from error
    if photo.digest not in cache:
        with exclusive(device):
            cache[photo.digest] = load_encoder(dataset.encoder, device).encode(photo.image)
    return photo.digest


def _read_bottom_up(path: Path) -> Features:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            regions = torch.from_numpy(arrays["feat"].astype(np.float32))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise _Unreadable(f"no readable array 'feat' ({first_line(error)})") from error
    if (
        regions.ndim != 2
        or regions.shape[1] != 2048
        or not len(regions)
        or not regions.half().isfinite().all()
    ):
        raise _Unreadable("'feat' is not rows of 2,048 finite numbers")
    return Features.of(BOTTOM_UP, regions.mean(0), regions)


def _with_splits(items: list[Item], seed: int, skipped: list[tuple[str, str]]) -> list[Item]:
    """Fill in missing splits, and keep copies of a held-out photo out of training."""
    free = [item.key for item in items if item.key and not item.split]
    drawn = (
        {} if any(item.split in ("val", "test") for item in items) else seeded_splits(free, seed)
    )
    items = [replace(item, split=item.split or drawn.get(item.key, "train")) for item in items]
    held = {item.key for item in items if item.split in ("val", "test")}
    kept = []
    for item in items:
        if item.key in held and item.split in ("train", "unlabelled"):
            skipped.append((item.id, "the same photo is held out"))
        else:
            kept.append(item)
    return kept
