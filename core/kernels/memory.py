"""Running out of memory: a batch is halved and goes on, and a single photo gets a clear error."""

from __future__ import annotations

import gc
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Generic, TypeVar

import torch

from core.kernels.devices import exclusive
from core.support.errors import ModelError, ParacapError, ParacapWarning, SettingError

T = TypeVar("T")

# Only CUDA's caching allocator has an error of its own. The others are known by their words.
_WORDS = re.compile(
    r"out of memory"  # CUDA's driver, and MPS
    r"|Invalid buffer size"  # Metal's limit on one tensor
    r"|_ALLOC(ATION)?_FAILED"  # cuBLAS and cuDNN
    r"|DefaultCPUAllocator"
    r"|Failed to allocate memory|bad.alloc"  # ONNX Runtime, and C++
)


def photos_together(device: torch.device) -> int:
    """For encoding and checking. A CPU gains little from more, and a stopped run would lose them."""
    return 4 if device.type == "cpu" else 16


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def is_out_of_memory(error: BaseException) -> bool:
    """Also where a source has wrapped it. A model that cannot even be loaded does not count."""
    return not isinstance(error, ModelError) and any(
        isinstance(cause, torch.OutOfMemoryError | MemoryError)
        or (not isinstance(cause, ParacapError) and _WORDS.search(str(cause)))
        for cause in _causes(error)
    )


def _release(error: BaseException, device: torch.device) -> None:
    """An error's traceback holds the tensors of the call that failed."""
    for cause in _causes(error):
        traceback.clear_frames(cause.__traceback__)
    if device.type != "cpu":
        with exclusive(device):
            gc.collect()
            torch.get_device_module(device).empty_cache()


@contextmanager
def fitting(name: str, device: torch.device, advice: str = "free some") -> Iterator[None]:
    """Around the work on one photo."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        _release(error, device)
        raise ParacapError(
            f"{name}: out of memory on {device}, even for this photo alone; "
            f"{advice}, or name another --device"
        ) from None


class Halving(Generic[T]):
    """Runs `work` on parts of each batch that fit in memory, for the length of one run.

    That work only fills caches. So a part that fails in another way, or is a single photo, is left
    to the caller, who goes through the photos one by one and gives each its own error.
    """

    def __init__(self, work: Callable[[Sequence[T]], object], device: torch.device) -> None:
        self._work, self._device = work, device
        self._size: int | None = None

    def __call__(self, batch: Sequence[T]) -> None:
        while len(part := batch[: self._size]) > 1:
            try:
                self._work(part)
            except Exception as error:
                if is_out_of_memory(error):
                    _release(error, self._device)
                    self._size = len(part) // 2
                    warnings.warn(
                        f"out of memory on {self._device} with {len(part)} photos at once; "
                        f"going on with {self._size}",
                        ParacapWarning,
                        stacklevel=2,
                    )
                    continue
                if isinstance(error, SettingError | ModelError) or not isinstance(
                    error, ParacapError
                ):
                    raise
            batch = batch[len(part) :]
