"""bfloat16 products, for the models that allow rounding, on processors that have them."""

from __future__ import annotations

import torch
from torch import Tensor

from core.kernels.linear import Product, halved, prepared


def has_bfloat16(device: torch.device) -> bool:
    """Whether the CPU multiplies bfloat16 in hardware; emulated, it is slower than float32."""
    asked = (
        getattr(torch.cpu, f"_is_{name}_supported", bool) for name in ("avx512_bf16", "amx_tile")
    )
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and any(ask() for ask in asked)
    )


def rounded(weight: Tensor, bias: Tensor | None = None) -> Product:
    """A linear layer for inference, from and to float32, that rounds where this is faster."""
    if not has_bfloat16(weight.device):
        return halved(weight, bias)
    product = prepared(weight.bfloat16())
    if bias is None:
        return lambda x: product(x.bfloat16()).float()
    offset = bias.detach()
    return lambda x: product(x.bfloat16()) + offset
