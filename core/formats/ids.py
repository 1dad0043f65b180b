"""Which image a table's cell names."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from core.formats.suffixes import PHOTO_SUFFIXES

_SUFFIX = "|".join(map(re.escape, sorted(PHOTO_SUFFIXES)))
PHOTO_NAME = rf"(?i:{_SUFFIX})"  # its end
_COCO_NAME = re.compile(r"COCO_[a-z]+\d{4}_0*(\d+)")


def as_name(value: object) -> str:
    """A cell or a file's name as text, without the number in Flickr's `a.jpg#2`.

    Bytes of a name that are not UTF-8 count as Latin-1, which is what old archives hold.
    """
    text = "" if value is None else str(value)
    if not text.isascii():
        text = re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), text)
    text = unicodedata.normalize("NFC", text).strip().removeprefix("'")
    return re.sub(rf"({PHOTO_NAME})#\d+$", r"\1", text) if "#" in text else text


@lru_cache(maxsize=1024)
def _photo_path(name: str) -> PurePosixPath | None:
    if "." not in name:
        return None
    path = PurePosixPath(name.replace("\\", "/"))
    return path if path.suffix.lower() in PHOTO_SUFFIXES else None


def photo_path(value: object) -> PurePosixPath | None:
    return _photo_path(as_name(value))


def canonical_id(value: object) -> str:
    """One spelling for 123, "0123", 123.0 and "photos/123.jpg"."""
    text = path.stem if (path := photo_path(value)) else as_name(value)
    number = re.fullmatch(r"0*([0-9]+)(\.0+)?", text)
    return number[1] if number else text


def coco_number(image: str) -> str:
    """COCO's 2014 photos have their id at the end of the name; in 2017 it is the whole name."""
    return named[1] if (named := _COCO_NAME.fullmatch(image)) else image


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
