"""The processes that train together under `torchrun`; without it, just this one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn


@dataclass(frozen=True)
class Workers:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates and writes."""
        return self.rank == 0

    def total(self, values: dict[str, float]) -> dict[str, float]:
        """Each value summed over the workers. Everyone waits here for everyone."""
        if self.size == 1:
            return values
        where = self.device if self.device.type == "cuda" else "cpu"  # MPS has no float64
        sums = torch.tensor(list(values.values()), dtype=torch.float64, device=where)
        distributed.all_reduce(sums)
        return dict(zip(values, sums.tolist(), strict=True))

    def wrap(self, module: nn.Module) -> nn.Module:
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, broadcast_buffers=False)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """For work that fills a shared folder: the others then find it done."""
        if not self.leads:
            distributed.barrier()
        yield
        if self.leads and self.size > 1:
            distributed.barrier()


@contextmanager
def join_workers(device: torch.device) -> Iterator[Workers]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Workers(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # The leader may spend hours encoding photos while the others wait.
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12)
    )
    try:
        yield Workers(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
