"""Which image a table's cell names."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from core.formats.suffixes import PHOTO_SUFFIXES


def _tidy(value: object) -> str:
    text = "" if value is None else str(value)
    return unicodedata.normalize("NFC", text).strip().removeprefix("'")


def photo_path(value: object) -> PurePosixPath | None:
    path = PurePosixPath(_tidy(value).replace("\\", "/"))
    return path if path.suffix.lower() in PHOTO_SUFFIXES else None


def canonical_id(value: object) -> str:
    """One spelling for 123, "0123", 123.0 and "photos/123.jpg"."""
    text = path.stem if (path := photo_path(value)) else _tidy(value)
    number = re.fullmatch(r"0*([0-9]+)(\.0+)?", text)
    return number[1] if number else text


def distinct_ids(values: Sequence[object]) -> list[str]:
    """The canonical ids of one table, but where two files would share one, the ends of their paths.

    So `2019/a.jpg` stays apart from `2020/a.jpg`, and `a.jpg` from `a.png`.
    """
    ids, paths = [canonical_id(value) for value in values], [photo_path(value) for value in values]
    groups: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for image, path in zip(ids, paths, strict=True):
        if path:
            groups[image].add(path.with_name(image + path.suffix.lower()).parts)
    depths = {}
    for image, group in groups.items():
        ends = {parts[-depth:] for parts in group for depth in range(1, len(parts))}
        if len(files := group - ends) > 1:  # a.jpg is photos/a.jpg, named more briefly
            depths[image] = next(
                depth
                for depth in range(1, 1 + max(map(len, files)))
                if len({parts[-depth:] for parts in files}) == len(files)
            )
    return [
        "/".join(path.parts[-depths[image] :]) if path and image in depths else image
        for image, path in zip(ids, paths, strict=True)
    ]
