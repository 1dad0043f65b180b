"""How long work reports itself. A listener may raise to cancel the work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, int, int], None]  # what, done, total


def silent(what: str, done: int, total: int) -> None:
    """The listener of callers who have none."""


def tracked(items: Sequence[T], what: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        progress(what, done, len(items))
        yield item
    if items:
        progress(what, len(items), len(items))


def batches(items: Sequence[T], size: int, what: str, progress: Progress) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), size):
        progress(what, start, len(items))
        yield items[start : start + size]
    if items:
        progress(what, len(items), len(items))
