import pytest
import torch

from core.kernels.bfloat16 import has_bfloat16, rounded
from tests.support import CPU

PRIVATE = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")


def test_a_torch_without_the_private_questions_has_no_bfloat16(monkeypatch):
    for name in PRIVATE:
        monkeypatch.delattr(torch.cpu, name, raising=False)
    assert not has_bfloat16(CPU)


@pytest.mark.parametrize("name", PRIVATE)
def test_either_instruction_set_will_do_but_only_on_the_cpu(monkeypatch, name):
    for other in PRIVATE:
        monkeypatch.setattr(torch.cpu, other, lambda has=other == name: has, raising=False)
    assert has_bfloat16(CPU) == torch.backends.mkldnn.is_available()
    assert not has_bfloat16(torch.device("cuda"))


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_rounded_layer_is_the_plain_one_in_float32(tolerance, has_bias):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(24, 10, bias=has_bias).requires_grad_(False), torch.randn(5, 24)
    torch.testing.assert_close(
        rounded(layer.weight, layer.bias)(x), layer(x), atol=tolerance / 4, rtol=0
    )
