"""Captioning many files: one failure stops no other, and a stopped run goes on where it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from core import __version__
from core.data.photos import load_photo, photos_in
from core.errors import ParacapError
from core.export import sidecar_names
from core.journal import Journal
from core.pipeline import Pipeline
from core.progress import Progress, silent, tracked
from core.settings import Settings
from core.storage import home, write_text
from core.subjects import PhotoSubject


def caption_files(
    pipeline: Pipeline, paths: Sequence[Path], settings: Settings, progress: Progress = silent
) -> Iterator[dict[str, Any]]:
    """A record for each path, in order. Until the last is taken, results are kept in a journal."""
    identity = (
        __version__,
        pipeline.name,
        pipeline.revision,
        settings,
        [str(path.absolute()) for path in paths],
    )
    journal = Journal(home() / "unfinished", identity) if len(paths) > 1 else None
    for path in tracked(paths, "Captioning", progress):
        try:
            if path.is_dir():
                raise ParacapError(f"{path}: the folder holds no photos")
            photo = load_photo(path)
        except ParacapError as error:
            yield {"image": str(path), "error": str(error)}
            continue
        if journal is not None and photo.digest in journal:
            yield journal[photo.digest] | {"image": str(path)}
            continue
        record = pipeline.run(PhotoSubject(photo, pipeline.device), settings).record()
        if journal is not None:
            journal[photo.digest] = record
        yield record
    if journal is not None:
        journal.path.unlink(missing_ok=True)


class Sidecars:
    """The `.txt` file beside each photo. Its name depends on all of the folder's photos."""

    def __init__(self, paths: Sequence[Path], overwrite: bool) -> None:
        folders = {path.parent for path in paths if path.is_file()}
        siblings = {str(photo) for folder in folders for photo in photos_in(folder, below=False)}
        self._names = sidecar_names(siblings | {str(path) for path in paths if path.is_file()})
        self._overwrite = overwrite

    def write(self, image: str, caption: str) -> None:
        path, content = Path(self._names[image]), caption + "\n"
        if path == Path(image):
            raise ParacapError(f"{path}: its sidecar would replace the photo itself")
        if path.exists() and not self._overwrite and path.read_bytes() != content.encode():
            raise ParacapError(f"{path}: exists and is kept; add --overwrite to replace it")
        write_text(path, content)
