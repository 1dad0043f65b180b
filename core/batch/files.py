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
from core.support.flow import Done, Job
from core.support.progress import Progress, silent
from core.support.storage import write_text
from core.support.team import ALONE, Team

Record = dict[str, Any]
NamedFile = tuple[str, Path | bytes]


def failure(name: str, error: ParacapError) -> str:
    """One photo's message. An error that would fail every photo alike is raised again."""
    if isinstance(error, SettingError | ModelError):
        raise error
    return f"{name}: {str(error).removeprefix(f'{name}: ')}"


def caption_files(
    pipeline: Pipeline,
    files: Sequence[NamedFile],
    settings: Settings,
    progress: Progress = silent,
    team: Team = ALONE,
    concurrency: int = 1,
) -> Iterator[Record]:
    """A record for each named file, in order; in a team, only the leader gets them.

    Records are kept on disk until every photo that can be read has one.
    """
    pipeline.check(settings)
    names = [name for name, _ in files]
    unfinished = Unfinished(pipeline, settings, names)
    is_kept = unfinished.lookout(team)

    # A result has the photo's `digest` if it could be read, and its `record` unless that is kept.
    def load(file: NamedFile) -> PhotoSubject | Done:
        name, source = file
        try:
            if isinstance(source, Path) and source.is_dir():
                raise ParacapError(f"{name}: the folder holds no photos")
            photo = load_photo(source, name)
        except ParacapError as error:
            return Done({"record": {"error": str(error)}})
        if is_kept(photo.digest):
            return Done({"digest": photo.digest})
        return PhotoSubject.of(photo, pipeline.device)

    def finish(subject: PhotoSubject) -> Record:
        try:
            record = pipeline.run(subject, settings).record()
        except ParacapError as error:
            record = {"error": failure(subject.name, error)}
        pipeline.forget(subject, settings)
        return {"digest": subject.digest, "record": record}

    def keep(result: Record) -> None:
        if len(files) > 1 and "caption" in result.get("record", ()):
            unfinished.keep(result["digest"], result["record"])

    identity = names, pipeline.portable_identity, settings.as_dict()
    size, ahead = pipeline.batch_size(settings), pipeline.ahead(settings)
    job = Job("Captioning", files, identity, size, load, ahead, finish, keep, concurrency)
    is_whole = True
    for place, result in enumerate(job.results(progress, team)):
        name, source = files[place]
        record = result.get("record") or unfinished.get(result["digest"])
        if record is None:  # another run with these photos has just ended, and cleared it away
            [record] = caption_files(pipeline, [(name, source)], settings)
        is_whole = is_whole and not ("digest" in result and "error" in record)
        yield {"image": name} | record | {"image": name}
    if is_whole and team.leads:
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
