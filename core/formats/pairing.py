"""Which prediction is about which reference's image.

Where both sides name files, the names decide, since ids are often only counters. Otherwise an id
meets an id, and a file's stem only where that pairs more of them.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TypeVar

from core.formats.ids import canonical_id, coco_number, photo_path
from core.formats.tables import Row
from core.support.errors import ParacapError

T = TypeVar("T")
Image = PurePosixPath | str  # one side's own name for an image: its file, else its id


@dataclass(frozen=True)
class Pairing:
    """The same rows, with one id for each image on all sides: the references'."""

    references: list[Row]
    systems: dict[str, list[Row]]
    notes: list[str]  # warnings


def _stem(row: Row) -> str:
    return canonical_id(row.file) or row.id


_SPELLINGS: dict[str, Callable[[Row], str]] = {
    "id": lambda row: row.other_id or row.id,
    "file's stem": _stem,
    "COCO number": lambda row: coco_number(_stem(row)),
}


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _ambiguous(name: str, one: object, several: Iterable[object]) -> ParacapError:
    first, second, *_ = sorted(map(str, several))
    return ParacapError(
        f"{name}: {one} could be {first} or {second}; give the folders on both sides, "
        "or name a column of ids with --image-column"
    )


def _same_files(
    own: Collection[PurePosixPath], theirs: Collection[PurePosixPath], name: str
) -> dict[PurePosixPath, PurePosixPath]:
    """Among files of one stem, by the longest end of their paths that both have."""
    if not theirs or len(own) == len(theirs) == 1:
        return dict(zip(own, theirs, strict=False))
    pairs = {path: path for path in set(own) & set(theirs)}
    for depth in range(max(len(path.parts) for path in (*own, *theirs)), 0, -1):
        for whole_name in (True, False):
            taken = set(pairs.values())
            ends = {
                path: (path.parts[-depth:-1], whole_name and path.name.casefold())
                for path in (*own, *theirs)
            }
            others = _grouped(theirs, ends.get)
            for end, group in _grouped(own, ends.get).items():
                left = [path for path in group if path not in pairs]
                right = [path for path in others.get(end, ()) if path not in taken]
                spent = [path for path in (*left, *right) if len(path.parts) <= depth]
                if not (left and right):
                    continue
                if len(left) == len(right) == 1 and (spent or len(group) == len(others[end]) == 1):
                    pairs[left[0]] = right[0]
                elif spent:
                    one, several = (left, right) if len(right) > 1 else (right, left)
                    raise _ambiguous(name, one[0], several)
    return pairs


def _by_file(own: Mapping[Image, Row], references: Sequence[Row], name: str) -> dict[Image, str]:
    owners: dict[PurePosixPath, set[str]] = defaultdict(set)
    for row in references:
        if path := photo_path(row.file):
            owners[path].add(row.id)

    def stem(path: PurePosixPath) -> str:
        return coco_number(canonical_id(path.name)).casefold()

    theirs, found = _grouped(owners, stem), dict[Image, str]()
    for key, files in _grouped([i for i in own if not isinstance(i, str)], stem).items():
        for path, other in _same_files(files, theirs.get(key, ()), name).items():
            if len(owners[other]) > 1:
                raise _ambiguous(name, path, [f"image {image}" for image in owners[other]])
            [found[path]] = owners[other]
    return found


def _by_id(
    own: Mapping[Image, Row],
    references: Sequence[Row],
    name: str,
    notes: list[str],
) -> dict[Image, str]:
    """One spelling for the whole file, so that no id meets an id here and a stem there."""
    readings: dict[str, dict[Image, set[str]]] = {}
    for spelling, spell in _SPELLINGS.items():
        theirs, found = _grouped(references, spell), readings.setdefault(spelling, {})
        for image, row in own.items():
            matches = theirs.get(spell(row), ())
            if ids := {m.id for m in matches if not (photo_path(m.file) and photo_path(row.file))}:
                found[image] = ids
    chosen = max(readings, key=lambda spelling: len(readings[spelling]))
    best = readings[chosen]
    for spelling, other in readings.items():
        if 2 * len(other) >= len(best) and any(best.get(i, ids) != ids for i, ids in other.items()):
            notes.append(
                f"{name}: images are paired by {chosen}, though by {spelling} they would pair "
                "otherwise; name the files on both sides to be sure"
            )
            break
    for image, ids in best.items():
        if len(ids) > 1:
            raise _ambiguous(name, image, ids)
    for target, images in _grouped(best, lambda image: min(best[image])).items():
        if len(images) > 1:
            raise _ambiguous(name, target, images)
    return {image: min(ids) for image, ids in best.items()}


def _images(rows: Sequence[Row], by_file: bool) -> list[Image]:
    return [(by_file and photo_path(row.file)) or row.id for row in rows]


def _first_rows(images: Sequence[Image], rows: Sequence[Row]) -> dict[Image, Row]:
    return dict(reversed(list(zip(images, rows, strict=True))))


def _names_files(rows: Sequence[Row]) -> bool:
    return any(photo_path(row.file) for row in rows)


def _ids_count_rows(rows: Sequence[Row]) -> bool:
    """Whether an `id` column gives one file several ids, and so numbers captions."""
    return len({(row.file, row.other_id) for row in rows}) > len({row.file for row in rows})


def pair(references: Sequence[Row], systems: Mapping[str, Sequence[Row]]) -> Pairing:
    images = _images(references, all(map(_names_files, systems.values())))
    firsts = _first_rows(images, references)
    uses = Counter(row.id for row in firsts.values())
    labels = {image: row.id if uses[row.id] == 1 else str(image) for image, row in firsts.items()}
    numbers_captions = _ids_count_rows(references)
    labelled = [
        replace(
            row, id=labels[image], other_id=("" if numbers_captions else row.other_id) or row.id
        )
        for image, row in zip(images, references, strict=True)
    ]
    names = list({(row.id, row.file, row.other_id): row for row in labelled}.values())
    paired, notes, taken = {}, list[str](), set(labels.values())
    for name, rows in systems.items():
        images = _images(rows, _names_files(references))
        own = _first_rows(images, rows)
        ids = _by_file(own, names, name)
        if rest := {image: row for image, row in own.items() if image not in ids}:
            ids |= _by_id(rest, names, name, notes)
        for image in own.keys() - ids.keys():  # it must not meet a reference by chance
            ids[image] = f"{image} (unpaired)" if str(image) in taken else str(image)
        paired[name] = [replace(row, id=ids[i]) for i, row in zip(images, rows, strict=True)]
    return Pairing(labelled, paired, notes)
