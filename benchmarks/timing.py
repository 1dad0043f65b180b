"""What the benchmarks share: each checks that both sides agree, then times them in turns."""

from __future__ import annotations

import time
from collections.abc import Callable
from statistics import median

import torch

Timing = tuple[float, float, str]  # our seconds, the yardstick's, and what it is


class Unavailable(Exception):
    """A yardstick that is not installed here."""


def in_turns(
    ours: Callable[[], object], theirs: Callable[[], object], rounds: int, device: torch.device
) -> tuple[float, float]:
    """The median seconds of each."""

    def seconds(work: Callable[[], object]) -> float:
        began = time.perf_counter()
        work()
        if device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter() - began

    times = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    return median(own for own, _ in times), median(other for _, other in times)


def agree(agreed: bool, what: str) -> None:
    if not agreed:
        raise SystemExit(f"the results disagree: {what}")
