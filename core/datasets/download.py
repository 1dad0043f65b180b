"""Fetching the Stanford paragraphs, and only their own photos out of Visual Genome's 108,000."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from core.formats.archive import unpack
from core.formats.collections import Entry, read_source
from core.formats.layouts import STANFORD
from core.formats.photos import load_photo
from core.formats.splits import SPLITS
from core.support.errors import ParacapError, first_line
from core.support.progress import Progress, silent
from core.support.scratch import replacing

PARAGRAPHS = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
SPLIT_LISTS = "https://cs.stanford.edu/people/ranjaykrishna/im2p"


def _is_there(path: Path) -> bool:
    """A file is written whole or not at all, but earlier releases kept empty replies."""
    return path.exists() and path.stat().st_size > 0


def _fetch(client: httpx.Client, url: str, path: Path) -> None:
    if _is_there(path):
        return
    try:
        response = client.get(url).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ParacapError(f"{url}: {first_line(error)}") from error
    if "html" in response.headers.get("content-type", ""):
        raise ParacapError(f"{url}: answered with a web page, not the file")
    if not response.content.strip():
        raise ParacapError(f"{url}: answered with an empty file")
    if path.suffix == ".jpg":
        load_photo(response.content, url)
    with replacing(path) as scratch:
        scratch.write_bytes(response.content)


def download_stanford(
    folder: Path, mirror: str | None = None, photos: bool = True, progress: Progress = silent
) -> list[str]:
    """Fetch what `folder` lacks. Returns why each photo failed that did; those stop no other."""
    mirror = mirror and mirror.rstrip("/")
    with httpx.Client(follow_redirects=True, timeout=60) as client:
        if not (folder / STANFORD).exists():
            archive = folder / f"{STANFORD}.zip"
            _fetch(client, f"{mirror or PARAGRAPHS}/{archive.name}", archive)
            try:
                unpack(archive, folder, str(archive))
            except ParacapError:
                archive.replace(archive.with_suffix(".damaged"))  # the next run fetches it again
                raise
        for name in (f"{split}_split.json" for split in SPLITS):
            _fetch(client, f"{mirror or SPLIT_LISTS}/{name}", folder / name)
        missing = [
            entry
            for entry in (read_source(folder / STANFORD).entries if photos else ())
            if not (entry.photo and _is_there(entry.photo))
        ]

        def fetch_photo(entry: Entry) -> str | None:
            if not entry.id.isdigit():
                return f"{entry.id}: not a Visual Genome id"
            try:
                _fetch(client, entry.url, entry.photo or folder / "images" / f"{entry.id}.jpg")
            except ParacapError as error:
                return str(error)
            return None

        failures = []
        pool = ThreadPoolExecutor(8)
        try:
            for done, failure in enumerate(pool.map(fetch_photo, missing), start=1):
                progress("Downloading photos", done, len(missing))
                failures += [failure] if failure else []
        finally:
            pool.shutdown(cancel_futures=True)
        return failures
