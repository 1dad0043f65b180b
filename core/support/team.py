"""The processes that divide a list under `torchrun`; without it, just this one.

They talk through torchrun's key-value store and use no collective, so nobody is timed out for being
slow. Each takes the next free batch when it has room, and mails its results to the leader, which
alone keeps and prints them. A process that stops its heartbeat leaves its batches to the leader.
"""

from __future__ import annotations

import json
import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from core.support.errors import ParacapError, ParacapWarning, SettingError, first_line

if TYPE_CHECKING:
    from torch.distributed import Store

T = TypeVar("T")

Work = Callable[[Iterator[range]], Iterator[tuple[int, Any]]]  # batches to places and results

_PAUSE = 0.05  # seconds between looks at the store
_BEAT = 1  # seconds between heartbeats
_SILENCE = 120  # seconds without one, after which a process counts as gone
_FAREWELL = 5  # seconds for the others to hear of the end, since the store may go with the leader
_PIECE = 2**22  # characters; the store refuses a value of more than 8 MB


class Dismissed(Exception):
    """The leader has ended, so there is nothing left to do."""


class Team:
    """One process."""

    rank, size = 0, 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def agreed(self, value: Callable[[], T]) -> T:
        """What the leader alone computes, and the others wait for. They get it through JSON."""
        return value()

    def gathered(self, batches: Sequence[range], work: Work) -> Iterator[tuple[int, Any]]:
        """For the leader, every place with its result, once and in any order; for others, none."""
        return work(iter(batches))


ALONE = Team()


class Processes(Team):
    def __init__(self, store: Store, rank: int, size: int) -> None:
        self._store, self.rank, self.size = store, rank, size
        self._round = 0  # all call `agreed` and `gathered` in one order, which this counts
        self._mails = [0] * size  # by sender: those sent or read so far
        self._mailing = threading.Lock()
        self._beats: dict[int, tuple[int, float]] = {}  # by rank: the last, and when it was seen
        self._left = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def _beat(self) -> None:
        with suppress(RuntimeError):  # the store is gone, as the next call will report
            while self._store.add(f"beat/{self.rank}", 1) and not self._left.wait(_BEAT):
                pass

    def _is_gone(self, rank: int) -> bool:
        beat, now = self._store.add(f"beat/{rank}", 0), time.monotonic()
        if rank not in self._beats or self._beats[rank][0] != beat:
            self._beats[rank] = beat, now
        return now - self._beats[rank][1] > _SILENCE

    def _put(self, key: str, value: object) -> None:
        text = json.dumps(value)
        starts = range(0, len(text), _PIECE)
        for number, start in enumerate(starts):
            self._store.set(f"{key}/{number}", text[start : start + _PIECE])
        self._store.set(key, str(len(starts)))

    def _take(self, key: str, delete: bool = False) -> Any:
        pieces = [f"{key}/{number}" for number in range(int(self._store.get(key)))]
        value = json.loads(b"".join(map(self._store.get, pieces)))
        for used in [key, *pieces] if delete else ():
            self._store.delete_key(used)
        return value

    def _await(self, key: str) -> Any:
        while not self._store.check([key]):
            if key != "status" and self._store.check(["status"]):
                raise Dismissed
            if self._is_gone(0):
                raise ParacapError(f"the first process has been silent for {_SILENCE} seconds")
            time.sleep(_PAUSE)
        return self._take(key)

    def _mail(self, kind: str, content: object) -> None:
        with self._mailing:
            self._put(f"mail/{self.rank}/{self._mails[self.rank]}", [self._round, kind, content])
            self._mails[self.rank] += 1

    def _read_mail(self) -> Iterator[tuple[int, str, Any]]:
        """This round's, with their senders. Warnings and errors are raised here."""
        for rank in range(1, self.size):
            while self._store.check([key := f"mail/{rank}/{self._mails[rank]}"]):
                self._mails[rank] += 1
                sent, kind, content = self._take(key, delete=True)
                if kind == "warning":
                    warnings.warn(content, ParacapWarning, stacklevel=2)
                elif kind in ("failure", "wrong call"):
                    error = SettingError if kind == "wrong call" else ParacapError
                    raise error(f"process {rank}: {content}")
                elif sent == self._round:
                    yield rank, kind, content

    def warn(self, message: str) -> None:
        """Have the leader say it."""
        self._mail("warning", message)

    def fail(self, message: str, is_wrong_call: bool = False) -> None:
        """Have the leader stop the run with it."""
        self._mail("wrong call" if is_wrong_call else "failure", message)

    def agreed(self, value: Callable[[], T]) -> T:
        self._round += 1
        key = f"agreed/{self._round}"
        found: T = value() if self.leads else self._await(key)
        if self.leads:
            self._put(key, found)
        return found

    def _free(self, count: int) -> Iterator[int]:
        """The batch of this rank's number, so that each has one; then those that nobody took."""
        number = self.rank
        while number < count:
            yield number
            number = self.size + self._store.add(f"taken/{self._round}", 1) - 1

    def gathered(self, batches: Sequence[range], work: Work) -> Iterator[tuple[int, Any]]:
        self._round += 1
        if self.leads:
            yield from self._lead(batches, work)
            return

        def claims() -> Iterator[range]:
            for number in self._free(len(batches)):
                self._mail("claim", number)
                yield batches[number]

        for result in work(claims()):
            if self._store.check(["status"]):
                raise Dismissed
            self._mail("result", result)

    def _lead(self, batches: Sequence[range], work: Work) -> Iterator[tuple[int, Any]]:
        missing, free = set(chain(*batches)), self._free(len(batches))
        owners = {rank: rank for rank in range(self.size)}  # by batch
        orphans: deque[int] = deque()
        gone: set[int] = set()

        def claims() -> Iterator[range]:
            while (number := orphans.popleft() if orphans else next(free, None)) is not None:
                owners[number] = 0
                yield batches[number]

        def adopt(rank: int) -> None:
            """Its batches, and any that was taken without word of by whom."""
            silent = f"process {rank} has been silent for {_SILENCE} seconds"
            warnings.warn(f"{silent}; the first takes over its share", ParacapWarning, stacklevel=2)
            taken = self.size + self._store.add(f"taken/{self._round}", 0)
            for number, batch in enumerate(batches[:taken]):
                if owners.get(number, rank) == rank and not missing.isdisjoint(batch):
                    owners[number] = 0
                    orphans.append(number)

        def arrivals() -> Iterator[tuple[int, Any]]:
            nonlocal gone
            for rank, kind, content in self._read_mail():
                if kind == "claim":
                    owners[content] = rank
                else:
                    yield content
            before, gone = gone, set(filter(self._is_gone, range(1, self.size)))
            for rank in gone - before:
                adopt(rank)

        while missing:
            for own in chain(work(claims()), [None]):
                for place, result in chain([own] if own else [], arrivals()):
                    if place in missing:
                        missing.remove(place)
                        yield place, result
            time.sleep(_PAUSE * bool(missing))

    def end(self, status: int) -> int:
        """The leader's exit status, for all. torchrun kills the rest when one exits with an error,
        so nobody exits before the leader has said everything."""
        if not self.leads:
            status = self._await("status")
            self._store.set(f"left/{self.rank}", "")
            return status
        self._put("status", status)
        others = [f"left/{rank}" for rank in range(1, self.size)]
        deadline = time.monotonic() + _FAREWELL
        while not self._store.check(others) and time.monotonic() < deadline:
            time.sleep(_PAUSE)
        return status

    def close(self) -> None:
        self._left.set()
        self._heart.join()


@contextmanager
def joined() -> Iterator[Team]:
    if os.environ.get("WORLD_SIZE", "1") == "1":
        yield ALONE
        return
    from torch import distributed

    try:
        try:
            store, rank, size = next(distributed.rendezvous("env://"))
        except ValueError as error:
            raise SettingError(
                f"WORLD_SIZE is set, but not by torchrun ({first_line(error)})"
            ) from error
        attempt = store.add(f"paracap/{size}/joined/{rank}", 1)  # a restart finds the old keys
        team = Processes(distributed.PrefixStore(f"paracap/{size}/{attempt}", store), rank, size)
        try:
            yield team
        finally:
            team.close()
    except distributed.DistError as error:
        raise ParacapError(
            f"lost contact with the other processes ({first_line(error)}); "
            "the same command goes on from here"
        ) from error
