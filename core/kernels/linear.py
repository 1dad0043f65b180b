"""Matrix products arranged for loops over time, where each step has few rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from core.kernels.devices import cpu_has_bfloat16, rounded_type

Product = Callable[[Tensor], Tensor]  # (B, in) to (B, out)
Layout = Callable[[Tensor, Tensor | None], Product]  # from a weight (out, in) and a bias

_HALF_STEP = 2**-24  # the least gap between half-precision numbers


class _WeightGradient(torch.autograd.Function):
    """Passes `offsets` through. Their gradient is the products' too, and so gives the weight's."""

    @staticmethod
    def forward(ctx: Any, offsets: Tensor, weight: Tensor, inputs: list[Tensor]) -> Tensor:
        ctx.inputs, ctx.dtype = inputs, weight.dtype
        return offsets.view_as(offsets)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs = torch.cat(ctx.inputs).to(gradient.dtype)
        return gradient, (gradient.T @ inputs).to(ctx.dtype), None


class _Step(torch.autograd.Function):
    """`ahead(x) + offset`, where `back` multiplies by the transposed weight."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, offset: Tensor, ahead: Product, back: Product) -> Tensor:
        ctx.back = back
        return ahead(x).add_(offset)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return ctx.back(gradient.contiguous()), gradient, None, None


class Recurrent:
    """`x @ weight.T + offsets[t]` at each step t, with one weight gradient for all the steps.

    Plain autograd builds and adds a full-size gradient at every step, which costs more than the
    step. `offsets` is (N, out), step after step, with `sizes[t]` rows for step t.
    """

    def __init__(self, weight: Tensor, offsets: Tensor, sizes: list[int]) -> None:
        self._inputs: list[Tensor] = []
        kind = weight.device.type
        is_mixed = torch.is_autocast_enabled(kind)
        # Autocast keeps its copies only of parameters, and would make one of this at every step.
        self._weight = weight.detach().T.to(torch.get_autocast_dtype(kind) if is_mixed else None)
        self._products = None
        if weight.is_cpu and (not is_mixed or cpu_has_bfloat16(weight.device)):
            self._products = prepared(self._weight.T), prepared(self._weight)
        self._offsets = iter(_WeightGradient.apply(offsets, weight, self._inputs).split(sizes))

    def __call__(self, x: Tensor) -> Tensor:
        self._inputs.append(x.detach())
        if self._products:
            return _Step.apply(x.to(self._weight.dtype), next(self._offsets), *self._products)
        return torch.addmm(next(self._offsets), x, self._weight)


def _plain(weight: Tensor, bias: Tensor | None) -> Product:
    return lambda x: torch.nn.functional.linear(x, weight, bias)


def _onednn(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 16)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def _fbgemm(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.quantized.linear_prepack_fp16(weight, bias)
    return lambda x: torch.ops.quantized.linear_dynamic_fp16(x, packed)


@cache
def _works(layout: Layout, dtype: torch.dtype = torch.float32) -> bool:
    """Whether private operators exist in this torch, take these arguments, and still multiply.

    Each type needs its own trial, since oneDNN refuses those that the processor lacks.
    """
    weight = torch.arange(12.0, dtype=dtype).view(3, 4)
    x, bias = weight[:2] - 3, weight[:, 0].contiguous()
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        try:
            return torch.equal(layout(weight, bias)(x), _plain(weight, bias)(x))
        except (AttributeError, RuntimeError, TypeError):
            return False


def prepared(weight: Tensor, bias: Tensor | None = None) -> Product:
    """A linear layer for inference. On x86, its weight is laid out once for oneDNN's kernels."""
    is_x86 = weight.is_cpu and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return (_onednn if is_x86 and _works(_onednn, weight.dtype) else _plain)(weight.detach(), bias)


def has_half_kernels(device: torch.device) -> bool:
    """FBGEMM's. They belong to torch's old quantisation, which a later release may drop."""
    engine = getattr(getattr(torch.backends, "quantized", None), "engine", None)
    return device.type == "cpu" and engine in ("x86", "fbgemm") and _works(_fbgemm)


def halved(weight: Tensor, bias: Tensor | None = None) -> Product:
    """As `prepared`, but on x86 the weight is kept in half precision, if that loses nothing.

    A step with few rows waits for memory, so this is up to twice as fast. Inputs and sums stay
    float32. Packing is slow, so it is for weights that will not change.
    """
    weight = weight.detach()
    if has_half_kernels(weight.device) and all(
        (rows.half() - rows).abs_().max() <= _HALF_STEP for rows in weight.split(1024)
    ):
        return _fbgemm(weight, bias)
    return prepared(weight, bias)


def _narrowed(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Product:
    product = prepared(weight.to(dtype), None if bias is None else bias.detach().to(dtype))
    return lambda x: product(x.to(dtype)).float()


def rounded(weight: Tensor, bias: Tensor | None = None) -> Product:
    """From and to float32, for the models that allow rounding. A GPU multiplies in half precision."""
    dtype = rounded_type(weight.device)
    return halved(weight, bias) if dtype == torch.float32 else _narrowed(weight, bias, dtype)


def rounded_anywhere(weight: Tensor, bias: Tensor | None = None) -> Product:
    """As `rounded`, but a CPU that has bfloat16 multiplies in that. It pays with many rows."""
    if cpu_has_bfloat16(weight.device):
        return _narrowed(weight, bias, torch.bfloat16)
    return rounded(weight, bias)


def batch_invariant(weight: Tensor, bias: Tensor | None = None) -> Product:
    """As `halved`, and with those kernels a row's result does not depend on its batch, to the bit.

    FBGEMM sums in another order when one or two rows are left over, so rows come in threes.
    """
    product = halved(weight, bias)
    if not has_half_kernels(weight.device):
        return product

    def in_threes(x: Tensor) -> Tensor:
        rows = x.shape[0]
        return product(torch.cat([x, *[x[:1]] * (-rows % 3)]))[:rows] if rows % 3 else product(x)

    return in_threes


def best_columns(scores: Tensor) -> Tensor:
    """(B, V) to the first place (B,) of each row's maximum. On a CPU, only NumPy's is vectorised."""
    if scores.is_cpu and scores.dtype == torch.float32:
        return torch.from_numpy(scores.detach().numpy().argmax(1))
    return scores.max(dim=1).indices
