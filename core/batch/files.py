"""Captioning many files: one failure stops no other, and a stopped run goes on where it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from core.batch.journals import Unfinished
from core.datasets.subjects import PhotoSubject
from core.formats.export import sidecar_names
from core.formats.photos import load_photo, photos_in
from core.pipeline import Pipeline
from core.settings import Settings
from core.support.errors import ModelError, ParacapError, SettingError
from core.support.progress import Progress, silent, tracked
from core.support.storage import write_text


def caption_files(
    pipeline: Pipeline,
    files: Sequence[tuple[str, Path | bytes]],
    settings: Settings,
    progress: Progress = silent,
) -> Iterator[dict[str, Any]]:
    """A record for each named file, in order.

    Records are kept on disk until every photo that can be read has one.
    """
    pipeline.check(settings)
    unfinished, is_whole = Unfinished(pipeline, settings, [name for name, _ in files]), True
    for name, source in tracked(files, "Captioning", progress):
        try:
            if isinstance(source, Path) and source.is_dir():
                raise ParacapError(f"{name}: the folder holds no photos")
            photo = load_photo(source, name)
        except ParacapError as error:
            yield {"image": name, "error": str(error)}
            continue
        if (record := unfinished.get(photo.digest)) is None:
            try:
                record = pipeline.run(PhotoSubject.of(photo, pipeline.device), settings).record()
            except (SettingError, ModelError):  # every photo would fail alike
                raise
            except ParacapError as error:
                is_whole = False
                cause = str(error).removeprefix(f"{name}: ")
                yield {"image": name, "error": f"{name}: {cause}"}
                continue
            if len(files) > 1:
                unfinished.keep(photo.digest, record)
        yield record | {"image": name}
    if is_whole:
        unfinished.forget()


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
