"""From a source to a prepared data set. Run again, it encodes only what the cache lacks."""

from __future__ import annotations

import zipfile
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from core.datasets.dataset import INDEX, Dataset, Item, text_key
from core.formats.collections import Entry, read_source
from core.formats.columns import Columns
from core.formats.ids import as_name, canonical_id
from core.formats.photos import Photo, load_photo, photos_in
from core.formats.splits import seeded_splits
from core.formats.tables import KNOWN_COLUMNS
from core.kernels.devices import exclusive
from core.kernels.memory import Halving, fitting, photos_together
from core.models.encoders import BOTTOM_UP, DEFAULT_ENCODER, load_encoder
from core.models.features import Features
from core.support.errors import ParacapError, SettingError, first_line
from core.support.flow import Done, Job
from core.support.progress import Progress, silent
from core.support.scratch import remove_abandoned
from core.support.storage import digest_of
from core.support.team import ALONE, Team

NO_PHOTO = "no photo"
_TEXTS = 16  # in a batch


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
    team: Team = ALONE,
) -> Dataset:
    """Read a source, cache its features in `out`, and write the index last.

    In a team, all fill the cache. Only the leader writes the index, and gets the items.
    """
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
    for folder in (out, dataset.cache().folder) if team.leads else ():
        remove_abandoned(folder)
    paths = _feature_files(entries, features) if features else [entry.photo for entry in entries]
    identity = [entry.id for entry in entries], [path is None for path in paths], dataset.encoder

    items, skipped = [], read.skipped
    for at, (key, fault) in enumerate(_cached(paths, identity, dataset, device, progress, team)):
        entry = entries[at]
        if fault:
            skipped.append((entry.id, fault))
            continue
        if key or (stand_ins and entry.split in ("train", "")):
            items.append(Item(entry.id, entry.split, entry.paragraphs, str(entry.photo or ""), key))
        else:
            skipped.append((entry.id, "no features" if features else NO_PHOTO))

    dataset = replace(dataset, items=_with_splits(items, seed, skipped), skipped=skipped)
    if team.leads and not any(item.key and item.paragraphs for item in dataset.items):
        example = f" ({skipped[0][0]}: {skipped[0][1]})" if skipped else ""
        raise ParacapError(f"{source}: no image has both a caption and a readable photo{example}")
    if stand_ins or unlabelled:
        _cache_texts(dataset, device, progress, team)
    if team.leads:
        dataset.save()
    return dataset


def _feature_files(entries: Sequence[Entry], folder: Path) -> list[Path | None]:
    """Named after the images' ids, or else, if that finds more of them, after their files."""
    arrays = {canonical_id(path.stem): path for path in folder.rglob("*.npz")}
    by_id = [arrays.get(entry.id) for entry in entries]
    by_file = [arrays.get(canonical_id(entry.file)) for entry in entries]
    return min(by_id, by_file, key=lambda paths: paths.count(None))


def _cached(
    paths: Sequence[Path | None],
    identity: object,
    dataset: Dataset,
    device: torch.device,
    progress: Progress,
    team: Team,
) -> Iterator[tuple[str, str]]:
    """Put the files' features in the cache. Gives each one's key, or why it cannot be read."""
    cache = dataset.cache()

    def load(path: Path | None) -> Photo | Done:
        if path is None:
            return Done(("", ""))
        try:
            read = _read_bottom_up(path) if dataset.encoder == BOTTOM_UP else load_photo(path)
        except ParacapError as error:
            return Done(("", str(error).removeprefix(f"{path}: ")))
        if isinstance(read, Photo):
            return Done((read.digest, "")) if read.digest in cache else read
        if (key := digest_of(read.regions.numpy().tobytes())) not in cache:
            cache[key] = read
        return Done((key, ""))

    def encode(photos: Sequence[Photo]) -> None:
        new = {photo.digest: photo.image for photo in photos if photo.digest not in cache}
        if new:
            with exclusive(device):
                found = load_encoder(dataset.encoder, device).encode_many([*new.values()])
            for key, features in zip(new, found, strict=True):
                cache[key] = features

    def finish(photo: Photo) -> tuple[str, str]:
        with fitting(photo.name, device):
            encode([photo])
        return photo.digest, ""

    size, ahead = photos_together(device), Halving(encode, device)
    job = Job("Reading photos", paths, identity, size, load, ahead, finish)
    for key, fault in job.results(progress, team):
        if key and team.size > 1 and key not in cache:
            raise ParacapError(
                f"{dataset.folder}: lacks the features that another process wrote; "
                "every machine must share this folder"
            )
        yield key, fault


def _cache_texts(dataset: Dataset, device: torch.device, progress: Progress, team: Team) -> None:
    """The training paragraphs' vectors."""
    cache = dataset.cache()
    texts = dict.fromkeys(text for item in dataset.split("train") for text in item.paragraphs)
    missing = team.agreed(lambda: [text for text in texts if text_key(text) not in cache])

    def encode(batch: Sequence[str]) -> None:
        dataset.encode_texts(batch, device)

    job = Job("Encoding texts", missing, None, _TEXTS, str, encode, text_key)
    deque(job.results(progress, team), maxlen=0)


def _read_bottom_up(path: Path) -> Features:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            regions = torch.from_numpy(arrays["feat"].astype(np.float32))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ParacapError(f"no readable array 'feat' ({first_line(error)})") from error
    if (
        regions.ndim != 2
        or regions.shape[1] != 2048
        or not len(regions)
        or not regions.half().isfinite().all()
    ):
        raise ParacapError("'feat' is not rows of 2,048 finite numbers")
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
