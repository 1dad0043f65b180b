"""Fetching the Stanford paragraphs, and only their own photos out of Visual Genome's 108,000."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from core.formats.archive import unpack
from core.formats.collections import STANFORD, stanford_rows
from core.formats.ids import canonical_id
from core.formats.photos import photos_in
from core.formats.tables import SPLITS, Row
from core.support.errors import ParacapError, first_line
from core.support.progress import Progress, silent
from core.support.scratch import replacing

PARAGRAPHS = "https://homes.cs.washington.edu/~ranjay/visualgenome/data/dataset"
SPLIT_LISTS = "https://cs.stanford.edu/people/ranjaykrishna/im2p"


def _fetch(client: httpx.Client, url: str, path: Path) -> None:
    """A file is there whole or not at all, so one that is there is done."""
    if path.exists():
        return
    try:
        response = client.get(url).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ParacapError(f"{url}: {first_line(error)}") from error
    if "html" in response.headers.get("content-type", ""):
        raise ParacapError(f"{url}: answered with a web page, not the file")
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
            unpack(archive, folder, str(archive))
        for name in (f"{split}_split.json" for split in SPLITS):
            _fetch(client, f"{mirror or SPLIT_LISTS}/{name}", folder / name)
        there = {canonical_id(path.name) for path in photos_in(folder)}
        rows = {
            row.id: row
            for row in stanford_rows(folder / STANFORD)[0]
            if photos and row.id not in there
        }

        def fetch_photo(row: Row) -> str | None:
            if not row.id.isdigit():
                return f"{row.id}: not a Visual Genome id"
            try:
                _fetch(client, row.url, folder / "images" / f"{row.id}.jpg")
            except ParacapError as error:
                return str(error)
            return None

        failures = []
        pool = ThreadPoolExecutor(8)
        try:
            for done, failure in enumerate(pool.map(fetch_photo, rows.values()), start=1):
                progress("Downloading photos", done, len(rows))
                failures += [failure] if failure else []
        finally:
            pool.shutdown(cancel_futures=True)
        return failures
