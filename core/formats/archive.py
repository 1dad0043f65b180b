"""Unpacking a ZIP that anyone may have made."""

from __future__ import annotations

import re
import tempfile
import zipfile
import zlib
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

from core.formats.photos import is_litter
from core.support import limits
from core.support.errors import ParacapError, first_line
from core.support.storage import digest_of, home


def unpack(archive: Path | IO[bytes], folder: Path, name: str) -> None:
    """Checks the whole listing first. zipfile writes no more than a member declares, and no links."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
            if len(members) > limits.ZIP_FILES:
                raise ParacapError(
                    f"{name}: holds more than the limit of {limits.ZIP_FILES:,} files"
                )
            if sum(member.file_size for member in members) > limits.ZIP_MB * 2**20:
                raise ParacapError(
                    f"{name}: unpacks to more than the limit of {limits.ZIP_MB:,} MB"
                )
            for member in members:
                member.filename = member.filename.replace("\\", "/")
                path = PurePosixPath(member.filename)
                if path.is_absolute() or ".." in path.parts:
                    raise ParacapError(f"{name}: {member.filename} would lie outside its folder")
            opened.extractall(folder, [m for m in members if not is_litter(Path(m.filename))])
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError) as error:
        raise ParacapError(f"{name}: cannot be unpacked ({first_line(error)})") from error


def uploads_folder() -> Path:
    return home() / "uploads"


def unpack_once(archive: BytesIO, name: str) -> Path:
    """An upload's folder, whole or absent. It stays, since data sets and batches point into it."""
    stem = re.sub(r"\W+", "-", PurePosixPath(name).stem)[:40]
    folder = uploads_folder() / f"{stem}-{digest_of(archive.getvalue())[:16]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            (unpacked := Path(scratch, "files")).mkdir()
            unpack(BytesIO(archive.getvalue()), unpacked, name)  # its own read position
            try:
                unpacked.rename(folder)
            except OSError:
                if not folder.exists():  # or else another visitor was quicker
                    raise
    return folder
