"""Fast decoding with the weights of a transformers Llama model.

Products that read the same input are fused, and the key-value cache grows in blocks and not by a
copy at every token. A test holds its scores equal to transformers'.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.kernels.linear import Layout, Product

_BLOCK = 64  # tokens by which the cache grows


@dataclass
class LlamaState:
    decoder: LlamaDecoder
    cache: Tensor  # (layers, 2, B, key heads, capacity, head size)
    length: int

    def take(self, rows: Tensor) -> LlamaState:
        if len(rows) > self.cache.shape[2]:
            return LlamaState(self.decoder, self.cache.index_select(2, rows), self.length)
        moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
        self.cache[:, :, moved] = self.cache[:, :, rows[moved]]
        return LlamaState(self.decoder, self.cache[:, :, : len(rows)], self.length)


def _fused(layout: Layout, *layers: Any) -> Product:
    """LoRA layers side by side. Merged, their weights would no longer fit half precision."""
    downs = [layer.lora_A["default"].weight for layer in layers]
    ups = [layer.lora_B["default"].weight * layer.scaling["default"] for layer in layers]
    product = layout(torch.cat([*(layer.weight for layer in layers), *downs]), None)
    up = torch.block_diag(*ups).T.contiguous()  # (ranks, out)
    sizes = [up.shape[1], up.shape[0]]

    def adapted(x: Tensor) -> Tensor:
        base, low = product(x).split_with_sizes(sizes, 1)
        return torch.addmm(base, low, up)

    return adapted


class _Layer:
    def __init__(self, layer: Any, layout: Layout) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self.attention_gains = layer.input_layernorm.weight.detach()
        self.query_key_value = _fused(layout, attention.q_proj, attention.k_proj, attention.v_proj)
        self.attended = _fused(layout, attention.o_proj)
        self.mlp_gains = layer.post_attention_layernorm.weight.detach()
        self.gate_up = _fused(layout, mlp.gate_proj, mlp.up_proj)
        self.down = _fused(layout, mlp.down_proj)


class LlamaDecoder:
    @torch.no_grad()
    def __init__(self, model: Any, head: Tensor, head_bias: Tensor, layout: Layout) -> None:
        self._config, self._rotary = model.config, model.rotary_emb
        self._head, self._head_gains = layout(head, head_bias), model.norm.weight.detach()
        self._layers = [_Layer(layer, layout) for layer in model.layers]

    def prefill(self, embedded: Tensor) -> LlamaState:
        """Read prompts (B, P, H)."""
        config = self._config
        shape = (
            len(self._layers),
            2,
            len(embedded),
            config.num_key_value_heads,
            0,
            config.head_dim,
        )
        state = LlamaState(self, embedded.new_empty(shape), 0)
        self._read(state, embedded)
        return state

    def step(self, state: LlamaState, embedded: Tensor) -> Tensor:
        """One more token (B, H) to the next one's scores (B, V)."""
        return self._head(self._norm(self._read(state, embedded[:, None]), self._head_gains))

    def _norm(self, x: Tensor, gains: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], gains, eps=self._config.rms_norm_eps)

    def _read(self, state: LlamaState, embedded: Tensor) -> Tensor:
        """(B, T, H) to (B·T, H). T is over 1 only on an empty cache."""
        batch, count, _ = embedded.shape
        heads, groups = self._config.num_attention_heads, self._config.num_key_value_heads
        start, state.length = state.length, state.length + count
        if state.length > state.cache.shape[4]:
            state.cache = functional.pad(state.cache, (0, 0, 0, count + _BLOCK))
        cos, sin = self._rotary(
            embedded, torch.arange(start, state.length, device=embedded.device)[None]
        )
        half = cos.shape[-1] // 2
        sin = torch.cat([-sin[..., :half], sin[..., half:]], dim=-1)

        x = embedded.flatten(0, 1)
        for layer, (keys, values) in zip(
            self._layers, state.cache[..., : state.length, :], strict=True
        ):
            mixed = (
                layer.query_key_value(self._norm(x, layer.attention_gains))
                .view(batch, count, -1, 2 * half)
                .transpose(1, 2)
            )
            turned = mixed[:, : heads + groups]
            turned = torch.addcmul(turned * cos, turned.roll(half, dims=-1), sin)
            keys[:, :, start:], values[:, :, start:] = turned[:, heads:], mixed[:, heads + groups :]
            if count == 1:  # heads that share keys are as many queries of one head
                queries = turned[:, :heads].reshape(batch, groups, -1, 2 * half)
                attended = functional.scaled_dot_product_attention(queries, keys, values)
            else:
                attended = functional.scaled_dot_product_attention(
                    turned[:, :heads], keys, values, is_causal=True, enable_gqa=True
                ).transpose(1, 2)
            x = x + layer.attended(attended.reshape(len(x), -1))
            gate, up = layer.gate_up(self._norm(x, layer.mlp_gains)).chunk(2, dim=1)
            x = x + layer.down(functional.silu(gate) * up)
        return x
