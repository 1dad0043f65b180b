"""Deleting what paracap stored in its home, and nothing else."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from core.support.errors import ParacapError
from core.support.storage import home

EVERYTHING = ("*",)


def _placed(folder: Path) -> Path:
    """With every link resolved but the folder itself, which may be one."""
    placed = folder.parent.resolve() / folder.name
    if folder.name in ("", "..") or home().resolve() not in placed.parent.parents:
        raise ParacapError(f"{placed}: lies outside paracap's home, so only you can delete it")
    return placed


def is_link(path: Path) -> bool:
    """A symbolic link, or a junction on Windows."""
    return path.is_symlink() or path.resolve() != path.parent.resolve() / path.name


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each real folder, after those in it, with its files and links."""
    names = []
    with suppress(FileNotFoundError):
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False) and not is_link(Path(entry)):
                yield from _walk(Path(entry))
            else:
                names.append(entry.name)
        yield folder, names


def _is_owned(path: str, owned: Sequence[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in owned)


def measure(folder: Path, owned: Sequence[str] = EVERYTHING) -> tuple[int, int]:
    """The bytes that `remove` would free, and the number of files that it would leave."""
    size = others = 0
    for place, names in () if is_link(folder) else _walk(folder):
        inner = place.relative_to(folder)
        for name in names:
            if _is_owned((inner / name).as_posix(), owned):
                with suppress(FileNotFoundError):
                    size += (place / name).lstat().st_size
            else:
                others += 1
    return size, others


def remove(folder: Path, owned: Sequence[str] = EVERYTHING) -> None:
    """Delete the files whose paths within `folder` match `owned`, and the folders left empty.

    In a pattern, `*` also matches a slash. A link is deleted, and never what it points to.
    """
    folder = _placed(folder)
    if is_link(folder):
        folder.unlink()
        return
    for place, names in _walk(folder):
        inner = place.relative_to(folder)
        for name in names:
            if _is_owned((inner / name).as_posix(), owned):
                (place / name).unlink(missing_ok=True)
        if not any(place.iterdir()):
            place.rmdir()
