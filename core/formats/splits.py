"""Which split a cell, a file's name or a folder's name states."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

SPLITS = ("train", "val", "test")
_SPELLINGS = {
    spelling: split
    for split, spellings in {
        "train": "train training restval",
        "val": "val valid validation validate dev development",
        "test": "test testing testdev eval evaluation holdout heldout",
    }.items()
    for spelling in spellings.split()
}
_KINDS = "set|split|data|dataset|images?|imgs?|photos?|pics|pictures|captions|annotations"
# What may stand beside a split in a folder's name. "train station" is none.
_FILLER = re.compile(rf"{_KINDS}|files|coco|flickr|vizwiz|qual|part|shard|[a-z]")


def _words(name: str) -> list[str]:
    """`Flickr_8k.trainImages`, `val2014` and `testset` all come apart."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    text = re.sub(r"(test|hold|held)[\W_](dev|out)", r"\1\2", text)
    text = re.sub(rf"({'|'.join(_SPELLINGS)})({_KINDS})", r"\1 \2", text)
    return re.findall(r"[^\W\d_]+", text)


@lru_cache(maxsize=1024)
def split_in(name: str) -> str:
    """The one split that a word of the name spells, else nothing."""
    named = {_SPELLINGS[word] for word in _words(name) if word in _SPELLINGS}
    return named.pop() if len(named) == 1 else ""


@lru_cache(maxsize=1024)
def _split_of_folder(name: str) -> str:
    is_plain = all(word in _SPELLINGS or _FILLER.fullmatch(word) for word in _words(name))
    return split_in(name) if is_plain else ""


def split_of_folders(names: Iterable[str]) -> str:
    """The outermost counts: `test/train/` holds test photos of trains."""
    return next(filter(None, map(_split_of_folder, names)), "")


def splits_of_photos(stems: Sequence[str]) -> list[str]:
    """Names like `test_0007` count where they are the rule, and not for one photo of a train."""
    named = [split_in(stem) if re.search(r"\d", stem) else "" for stem in stems]
    stated = list(filter(None, named))
    is_rule = all(named) or (2 * len(stated) > len(named) and len(set(stated)) > 1)
    return named if is_rule else [""] * len(named)


def seeded_splits(groups: Sequence[str], seed: int, share: float = 0.1) -> dict[str, str]:
    """A split for each group, whatever their order: `share` each for val and test, at least one."""
    order = sorted(set(groups))
    random.Random(seed).shuffle(order)
    held = max(1, round(share * len(order)))
    names = ["val"] * held * (len(order) > 1) + ["test"] * held * (len(order) > 2)
    return dict.fromkeys(order, "train") | dict(zip(order, names, strict=False))
