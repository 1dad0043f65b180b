"""Fast decoding with the weights of a transformers Llama model.

The adapter is merged in, products that read the same input are fused, and the key-value cache
grows in blocks and not by a copy at every token. A test holds its scores equal to transformers'.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from core.models.products import Layout, Product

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


@dataclass(frozen=True)
class _Layer:
    query_key_value: Product
    attended: Product
    gate_up: Product
    down: Product


def _merged(*layers: Any) -> Tensor:
    return torch.cat([layer.weight + layer.get_delta_weight("default") for layer in layers])


def _weights(layer: Any) -> Iterator[Tensor]:
    """In `_Layer`'s order, with each norm's gains folded into the product that follows it."""
    attention, mlp = layer.self_attn, layer.mlp
    yield (
        _merged(attention.q_proj, attention.k_proj, attention.v_proj) * layer.input_layernorm.weight
    )
    yield _merged(attention.o_proj)
    yield _merged(mlp.gate_proj, mlp.up_proj) * layer.post_attention_layernorm.weight
    yield _merged(mlp.down_proj)


class LlamaDecoder:
    @torch.no_grad()
    def __init__(self, model: Any, head: Tensor, head_bias: Tensor, layout: Layout) -> None:
        self._config, self._rotary = model.config, model.rotary_emb
        self._head = layout(head * model.norm.weight, head_bias)
        self._layers = [
            _Layer(*(layout(weight, None) for weight in _weights(layer))) for layer in model.layers
        ]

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
        return self._head(self._norm(self._read(state, embedded[:, None])))

    def _norm(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], eps=self._config.rms_norm_eps)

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
                layer.query_key_value(self._norm(x))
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
            gate, up = layer.gate_up(self._norm(x)).chunk(2, dim=1)
            x = x + layer.down(functional.silu(gate) * up)
        return x
