"""Long work in a thread, with progress and Cancel. Each visitor's jobs are in their own session."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import streamlit as st
from cachetools import LRUCache

from core.support.progress import Progress

T = TypeVar("T")

_PATIENCE = 0.3  # seconds before a progress bar is worth showing
_ABANDONED = 300  # seconds without a look from its page


class Cancelled(Exception):
    pass


class Job(Generic[T]):
    def __init__(self, work: Callable[[Progress], T]) -> None:
        self.result: T | None = None
        self.error: Exception | None = None
        self.cancelled = False
        self.status = ("Loading the models", 0, 0)
        self.watched = self._stage_began = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[Progress], T]) -> None:
        try:
            self.result = work(self._report)
        except Cancelled:
            self.cancelled = True
        except Exception as error:
            self.error = error

    def _report(self, what: str, done: int, total: int) -> None:
        if self.cancelled or time.monotonic() - self.watched > _ABANDONED:
            raise Cancelled
        if what != self.status[0] or done <= 1:  # the first item pays for loading
            self._stage_began = time.monotonic()
        self.status = (what, done, total)

    def cancel(self) -> None:
        self.cancelled = self.cancelled or self._thread.is_alive()

    def is_running(self, wait: float = 0) -> bool:
        self._thread.join(wait)
        return self._thread.is_alive() and not self.cancelled

    def describe(self) -> str:
        what, done, total = self.status
        if done < 2:
            return f"{what}…"
        left = (time.monotonic() - self._stage_began) / (done - 1) * (total - done)
        return f"{what}: {done} of {total}, about {duration(left)} left"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def watch(job: Job[T], slot: str) -> bool:
    """Show a running job's progress, and rerun the page when it ends. True while it runs."""

    @st.fragment(run_every=0.5)
    def bar() -> None:
        job.watched = time.monotonic()
        left, right = st.columns([6, 1], vertical_alignment="bottom")
        left.progress(job.status[1] / max(job.status[2], 1), job.describe())
        right.button("Cancel", key=f"cancel-{slot}", on_click=job.cancel, width="stretch")
        if not job.is_running():
            st.rerun()

    running = job.is_running(_PATIENCE)
    if running:
        bar()
    elif job.error:
        raise job.error
    return running


def computed(slot: str, key: Hashable, work: Callable[[Progress], T]) -> T | None:
    """`work`'s result, or None while it runs. A new key cancels the slot's earlier work."""
    jobs: LRUCache[Hashable, Job[T]] = st.session_state.setdefault(f"jobs-{slot}", LRUCache(8))
    for other in [other for other in jobs if other != key and jobs[other].result is None]:
        jobs.pop(other).cancel()
    if key not in jobs:
        jobs[key] = Job(work)
    job = jobs[key]
    if not job.is_running() and job.result is None:
        if job.cancelled:
            st.info("Cancelled. What was done is kept.")
        st.button(
            "Go on" if job.cancelled else "Try again",
            key=f"again-{slot}",
            on_click=lambda: jobs.__delitem__(key),
        )
    return None if watch(job, slot) else job.result
