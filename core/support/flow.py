"""A long list through a model: loaded ahead in threads, worked on in batches, returned in order.

A batch is a fixed stretch of the list, whoever works on it, so the number of processes changes no
result. Two batches are in memory at a time: the model's, and the one that is being loaded.
"""

from __future__ import annotations

import ctypes
import json
import os
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from core.support.errors import SettingError
from core.support.progress import Progress
from core.support.storage import digest_of
from core.support.team import ALONE, Team

T = TypeVar("T")
L = TypeVar("L")

_LOADERS = min(os.cpu_count() or 1, 4)  # threads; each may hold a photo at its full size
_TRIMMED = 16  # items between two returns of freed memory


@dataclass(frozen=True)
class Done:
    """From `load`: the result of an item that needs no model, such as a kept or broken one."""

    result: Any


@dataclass(frozen=True)
class Job(Generic[T, L]):
    """Results are JSON, since they may travel between processes."""

    what: str  # for progress
    items: Sequence[T]
    identity: object  # of the items and the settings: what all processes must agree on
    batch_size: int
    load: Callable[[T], L | Done]  # in a thread
    together: Callable[[Sequence[L]], None]  # a batch's shared work, which fills caches
    finish: Callable[[L], Any]  # one item's result
    keep: Callable[[Any], None] = lambda result: None  # on the leader, as soon as one is there
    concurrency: int = 1  # items that `finish` works on at a time, for a server's sake

    def results(self, progress: Progress, team: Team = ALONE) -> Iterator[Any]:
        """In the items' order. Only the leader gets any."""
        total, own = len(self.items), digest_of(json.dumps(self.identity, default=str).encode())
        identity, size = team.agreed(lambda: (own, self.batch_size))
        if identity != own:
            raise SettingError(
                "its photos, model or options are not those of the first process; "
                "every machine needs the same command and the same files under the same paths"
            )
        batches = [range(start, min(start + size, total)) for start in range(0, total, size)]
        early, due = {}, 0
        if total and team.leads:
            progress(self.what, 0, total)
        for done, (place, result) in enumerate(team.gathered(batches, self._work), 1):
            self.keep(result)
            early[place] = result
            while due in early:
                yield early.pop(due)
                due += 1
            progress(self.what, done, total)

    def _work(self, batches: Iterator[range]) -> Iterator[tuple[int, Any]]:
        if self.concurrency > 1:
            return _concurrently(self._tasks(batches), self.concurrency)
        return ((place, task()) for place, task in self._tasks(batches))

    def _tasks(self, batches: Iterator[range]) -> Iterator[tuple[int, Callable[[], Any]]]:
        loaders, counted = ThreadPoolExecutor(_LOADERS), count(1)

        def start() -> dict[int, Future[L | Done]]:
            return {at: loaders.submit(self.load, self.items[at]) for at in next(batches, ())}

        try:
            coming = start()
            while coming:
                loaded = {at: loading.result() for at, loading in coming.items()}
                coming = start()
                if needed := [one for one in loaded.values() if not isinstance(one, Done)]:
                    self.together(needed)
                del needed
                for at in list(loaded):
                    yield at, partial(self._result, loaded.pop(at))
                    if next(counted) % _TRIMMED == 0:
                        _return_freed_memory()
        finally:
            loaders.shutdown(wait=False, cancel_futures=True)

    def _result(self, loaded: L | Done) -> Any:
        return loaded.result if isinstance(loaded, Done) else self.finish(loaded)


def _return_freed_memory() -> None:
    """What caches keep of each item splits glibc's freed blocks, which then pile up unused."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _concurrently(
    tasks: Iterator[tuple[int, Callable[[], Any]]], most: int
) -> Iterator[tuple[int, Any]]:
    """As they end. An executor's threads would hold up Ctrl-C until the server has answered."""
    ended: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()

    def run(place: int, task: Callable[[], Any]) -> None:
        try:
            ended.put((place, task(), None))
        except BaseException as error:
            ended.put((place, None, error))

    running = 0
    while True:
        if running < most and ended.empty() and (task := next(tasks, None)):
            threading.Thread(target=run, args=task, daemon=True).start()
            running += 1
        elif running:
            place, result, error = ended.get()
            running -= 1
            if error:
                raise error
            yield place, result
        else:
            return
