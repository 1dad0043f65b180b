from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from core.kernels.devices import cpu_has_bfloat16, exclusive, has_bfloat16, lock_for, one_thread
from core.training.workers import Workers
from tests.support import CPU

PRIVATE = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")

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


@pytest.mark.parametrize("name", [*PRIVATE, None])
def test_either_instruction_set_gives_a_cpu_bfloat16(monkeypatch, name):
    for other in PRIVATE:
        monkeypatch.delattr(torch.cpu, other, raising=False)
    if name:
        monkeypatch.setattr(torch.cpu, name, lambda: True, raising=False)
    assert cpu_has_bfloat16(CPU) == bool(name and torch.backends.mkldnn.is_available())
    assert not cpu_has_bfloat16(torch.device("cuda"))


def test_one_thread_holds_only_here_and_only_meanwhile():
    usual = torch.get_num_threads()
    with one_thread(), ThreadPoolExecutor(1) as other:
        assert (torch.get_num_threads(), other.submit(torch.get_num_threads).result()) == (1, usual)
    assert torch.get_num_threads() == usual
