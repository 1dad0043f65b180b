from types import SimpleNamespace

import pytest
import torch

from core.kernels.devices import exclusive, has_bfloat16, lock_for
from core.training.workers import Workers
from tests.support import CPU

MPS = torch.device("mps")


def test_all_locks_on_mps_are_one():
    assert lock_for(MPS) is lock_for(MPS) is exclusive(MPS)
    assert lock_for(CPU) is not lock_for(CPU)
    with exclusive(MPS), lock_for(MPS):
        assert exclusive(MPS)._is_owned()


@pytest.mark.parametrize(("major", "native"), [(7, False), (8, True)])
def test_emulated_bfloat16_is_not_used(monkeypatch, major, native):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(major=major))
    monkeypatch.setattr(torch.cuda, "_check_bf16_tensor_supported", lambda _: True)
    assert has_bfloat16(torch.device("cuda")) == native
    assert not has_bfloat16(CPU)


def test_workers_on_mps_add_up_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda sums: sums.mul_(2))
    assert Workers(MPS, size=2).total({"loss": 1.5}) == {"loss": 3.0}
