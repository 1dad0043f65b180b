"""The device, chosen at run time, and its memory."""

from __future__ import annotations

import ctypes
import os
import platform
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch

from core.support.errors import SettingError

_mps = threading.RLock()


def pick_device(name: str | None = None) -> torch.device:
    """CUDA, Apple's MPS or the CPU; under `torchrun`, each process gets its own GPU."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [kind for kind, there in present.items() if there]
    kind, _, number = (usable[0] if name in (None, "auto") else str(name)).partition(":")
    number = number or os.environ.get("LOCAL_RANK", "0")
    if kind == "cuda" and number.isdigit() and int(number) < torch.cuda.device_count():
        return torch.device(kind, int(number))
    if kind != "cuda" and kind in usable:
        return torch.device(kind)
    raise SettingError(f"device {name!r} is not available; this machine has {', '.join(usable)}")


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Held around all work on the device: MPS crashes when two threads use it at once."""
    return _mps if device.type == "mps" else nullcontext()


def lock_for(device: torch.device) -> AbstractContextManager[object]:
    """A lock for something that works on the device.

    On MPS it is the device's own, so that no two threads can each wait for the other's lock.
    """
    return _mps if device.type == "mps" else threading.RLock()


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. GPUs before Ampere emulate it, more slowly than float32."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def cpu_has_bfloat16(device: torch.device) -> bool:
    """Whether it is a CPU that multiplies bfloat16 in hardware."""
    asked = (
        getattr(torch.cpu, f"_is_{name}_supported", bool) for name in ("avx512_bf16", "amx_tile")
    )
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and any(ask() for ask in asked)
    )


def rounded_type(device: torch.device) -> torch.dtype:
    """What torch multiplies in, for the models that allow rounding: half precision on a GPU."""
    if device.type == "cpu":
        return torch.float32
    return torch.bfloat16 if has_bfloat16(device) else torch.float16


def one_thread() -> AbstractContextManager[object]:
    """For torch's work in this thread, between runs of another library.

    After each operation OpenMP's idle threads spin, on the cores that the other one then needs.
    """
    torch.get_num_threads()  # torch sets a thread's count on its first use, which must come first
    return _openmp().limit(limits=1)


@cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def keep_freed_memory() -> None:
    """For the rest of this process, reuse large blocks of the CPU's memory as torch does a GPU's.

    glibc hands them back to the system, and each training step then pays again for every page.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # see mallopt(3)
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def use_huge_pages() -> None:
    """Ask Linux 6.1 or later to move this process's large blocks of memory into 2 MB pages.

    A step of decoding reads every weight once, and with small pages waits for their addresses.
    """
    if platform.system() != "Linux":
        return
    import psutil

    madvise, collapse = ctypes.CDLL(None).madvise, 25  # see madvise(2); a refusal changes nothing
    for area in psutil.Process().memory_maps(grouped=False):
        if area.path in ("[anon]", "[heap]") and area.rss >= 2**24:
            start, end = (int(bound, 16) for bound in area.addr.split("-"))
            madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), collapse)
