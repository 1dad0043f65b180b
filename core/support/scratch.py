"""Writing a file through a scratch file beside it, so that it is whole or as it was."""

from __future__ import annotations

import os
import platform
import re
import shutil
import stat
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cachetools import TTLCache, cached

from core.support.errors import ParacapError, first_line

_HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_SCRATCH = re.compile(r"\.[0-9a-f]{32}(?:-(?P<host>[0-9a-f]{8})-(?P<process>\d+))?\.part")
_DESCRIPTORS = ("/dev", "/dev/fd", "/proc/self/fd")
_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # seconds
_DAY = 86_400


def remove_abandoned(folder: Path) -> None:
    """The scratch files of killed processes. Another machine's may be in use, and get a day."""
    for scratch in folder.glob(".*.part"):
        if not (named := _SCRATCH.fullmatch(scratch.name)):
            continue
        import psutil

        with suppress(OSError):
            elsewhere = named["host"] not in (None, _HOST)
            is_alive = named["host"] == _HOST and psutil.pid_exists(int(named["process"]))
            if not is_alive and (not elsewhere or time.time() - scratch.stat().st_mtime > _DAY):
                scratch.unlink()


# Listing a folder for each of its files would take quadratic time.
_tidy = cached(TTLCache(256, 60), lock=threading.Lock())(remove_abandoned)


@contextmanager
def replacing(path: Path, stored: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes `path`'s place once it is written in full, with its mode.

    Links, pipes and devices are written through. But a `stored` file, one of paracap's own
    formats, takes a link's place: what that points to is another data set's or checkpoint's.
    """
    if not stored:
        if str(path.parent) in _DESCRIPTORS or (path.exists() and not path.is_file()):
            yield path
            return
        path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    _tidy(path.parent)
    before = path.stat() if path.exists() else None
    scratch = path.with_name(f".{uuid.uuid4().hex}-{_HOST}-{os.getpid()}.part")
    try:
        scratch.touch(0o600 if before else 0o666)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if before and before.st_nlink > 1 and not stored:
            shutil.copyfile(scratch, path)
            return
        if before:
            with suppress(OSError):  # some file systems have no modes
                scratch.chmod(stat.S_IMODE(before.st_mode))
        _move(scratch, path, stored)
    finally:
        scratch.unlink(missing_ok=True)


def _move(scratch: Path, path: Path, stored: bool) -> None:
    """Windows replaces no file that is open: a page's read ends soon, a spreadsheet's does not."""
    for wait in _WAITS:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(wait)
    try:
        scratch.replace(path)
    except PermissionError as error:
        problem = (
            f"{path}: cannot be replaced ({first_line(error)}); is it open in another program?"
        )
        if not stored:
            kept = scratch.rename(path.with_stem(f"{path.stem}-{scratch.name[1:7]}"))
            problem += f" The new content is in {kept.name}"
        raise ParacapError(problem) from error
