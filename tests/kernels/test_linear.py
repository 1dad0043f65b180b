from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from core.kernels import linear
from tests.support import CPU


def changed(*given):
    raise RuntimeError("expected other arguments")


def reorder_float32(weight, rows):
    if weight.dtype != torch.float32:
        raise RuntimeError("this path needs other instructions")
    return weight


NAMES = "_reorder_linear_weight _linear_pointwise linear_prepack_fp16 linear_dynamic_fp16".split()
OPERATORS = {
    "present": None,
    "gone": SimpleNamespace(),
    "changed": SimpleNamespace(**dict.fromkeys(NAMES, changed)),
    "wrong": SimpleNamespace(**dict.fromkeys(NAMES, lambda x, *rest: x)),
    "float32 only": SimpleNamespace(
        _reorder_linear_weight=reorder_float32,
        _linear_pointwise=lambda *given: torch.nn.functional.linear(*given[:3]),
    ),
}


@pytest.fixture(params=OPERATORS)
def operators(request, monkeypatch):
    linear._works.cache_clear()
    for library in ("mkldnn", "quantized") if OPERATORS[request.param] else ():
        monkeypatch.setattr(torch.ops, library, OPERATORS[request.param])
    yield request.param
    linear._works.cache_clear()


@pytest.mark.parametrize("layout", [linear.prepared, linear.halved, linear.batch_invariant])
def test_each_layout_multiplies_whatever_became_of_the_private_operators(operators, layout):
    weight, bias, x = torch.randn(5, 8).half().float(), torch.randn(5), torch.randn(4, 8)
    torch.testing.assert_close(layout(weight, bias)(x), x @ weight.T + bias)
    if operators != "present":
        assert not linear.has_half_kernels(CPU)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("operators", ["present", "float32 only"], indirect=True)
def test_a_type_that_the_processor_has_no_kernel_for_still_multiplies(operators, dtype):
    weight, x = torch.randn(5, 8, dtype=dtype), torch.randn(4, 8, dtype=dtype)
    torch.testing.assert_close(linear.prepared(weight)(x), x @ weight.T)


@pytest.mark.skipif(torch.backends.quantized.engine != "x86", reason="needs an x86 build")
def test_the_fast_kernels_are_in_use():
    assert linear._works(linear._onednn) and linear.has_half_kernels(CPU)


def test_mixed_precision_copies_a_recurrent_weight_once(monkeypatch):
    monkeypatch.setattr(linear, "cpu_has_bfloat16", lambda device: False)  # as on a GPU
    copies = []

    class Count(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, given=(), options=None):
            if function is torch.ops.aten._to_copy.default and given[0].shape == (7, 5):
                copies.append(function)
            return function(*given, **options or {})

    weight = torch.randn(5, 7, requires_grad=True)
    with Count(), torch.autocast("cpu", torch.bfloat16):
        layer = linear.Recurrent(weight, torch.zeros(6, 5), [2, 2, 2])
        total = sum(layer(torch.ones(2, 7)).sum() for _ in range(3))
    total.backward()
    assert len(copies) == 1
    assert torch.equal(weight.grad, torch.full((5, 7), 6.0))
