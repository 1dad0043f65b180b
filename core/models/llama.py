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
    decoder: Any  # that made it
    cache: Tensor  # (layers, 2, B, key heads, capacity, head size); garbage beyond `length`
    length: int
    binding: Any = None  # what the decoder keeps for as long as the cache stays where it is

    def _empty(self, rows: int, capacity: int) -> Tensor:
        layers, _, _, groups, _, size = self.cache.shape
        return self.cache.new_empty(layers, 2, rows, groups, capacity, size)

    def grow(self, count: int) -> None:
        """Count these tokens in, with room for them."""
        if self.length + count > self.cache.shape[4]:
            cache = self._empty(self.cache.shape[2], self.length + count + _BLOCK)
            cache[..., : self.length, :] = self.cache[..., : self.length, :]
            self.cache, self.binding = cache, None
        self.length += count

    def take(self, rows: Tensor) -> LlamaState:
        used = self.cache[..., : self.length, :]
        if len(rows) > self.cache.shape[2]:
            cache = self._empty(len(rows), self.cache.shape[4])
            for new, old in enumerate(rows.tolist()):
                cache[:, :, new, :, : self.length] = used[:, :, old]
            return LlamaState(self.decoder, cache, self.length)
        moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
        used[:, :, moved] = used[:, :, rows[moved]]
        return LlamaState(self.decoder, self.cache[:, :, : len(rows)], self.length)


def _fused(layout: Layout, *layers: Any) -> Product:
    """Layers side by side. Merged with LoRA's, their weights would no longer fit half precision."""
    if not hasattr(layers[0], "lora_A"):
        return layout(torch.cat([layer.weight for layer in layers]), None)
    downs = [layer.lora_A["default"].weight for layer in layers]
    ups = [layer.lora_B["default"].weight * layer.scaling["default"] for layer in layers]
    product = layout(torch.cat([*(layer.weight for layer in layers), *downs]), None)
    up = torch.block_diag(*ups).T.contiguous()  # (ranks, out)
    sizes = [up.shape[1], up.shape[0]]

    def adapted(x: Tensor) -> Tensor:
        base, low = product(x).split_with_sizes(sizes, 1)
        return torch.addmm(base, low, up)

    return adapted


def rotation(rotary: Any, like: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    """Positions (B, T) to cosines and signed sines (B, 1, T, head size)."""
    cos, sin = rotary(like, positions)
    low, high = sin.chunk(2, dim=-1)
    return cos[:, None], torch.cat([-low, high], dim=-1)[:, None]


class Layer:
    """What comes before attention and after it, on rows `x` (B·T, H)."""

    def __init__(self, layer: Any, config: Any, layout: Layout) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._heads, self._groups = config.num_attention_heads, config.num_key_value_heads
        self._epsilon = config.rms_norm_eps
        self._attention_gains = layer.input_layernorm.weight.detach()
        self._query_key_value = _fused(layout, attention.q_proj, attention.k_proj, attention.v_proj)
        self._attended = _fused(layout, attention.o_proj)
        self._mlp_gains = layer.post_attention_layernorm.weight.detach()
        self._gate_up = _fused(layout, mlp.gate_proj, mlp.up_proj)
        self._down = _fused(layout, mlp.down_proj)

    def norm(self, x: Tensor, gains: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], gains, eps=self._epsilon)

    def attending(
        self, x: Tensor, batch: int, cos: Tensor, sin: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Queries (B, heads, T, head size); keys and values (B, key heads, T, head size)."""
        heads, turning, size = self._heads, self._heads + self._groups, cos.shape[-1]
        mixed = self._query_key_value(self.norm(x, self._attention_gains))
        mixed = mixed.view(batch, len(x) // batch, -1, size).transpose(1, 2)
        turned = mixed[:, :turning]
        turned = torch.addcmul(turned * cos, turned.roll(size // 2, dims=-1), sin)
        return turned[:, :heads], turned[:, heads:], mixed[:, turning:]

    def after(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self._attended(attended.reshape(len(x), -1))
        gate, up = self._gate_up(self.norm(x, self._mlp_gains)).chunk(2, dim=1)
        return x + self._down(functional.silu(gate) * up)


class LlamaDecoder:
    @torch.no_grad()
    def __init__(self, model: Any, head: Tensor, head_bias: Tensor, layout: Layout) -> None:
        self._config, self._rotary = model.config, model.rotary_emb
        self._head, self._head_gains = layout(head, head_bias), model.norm.weight.detach()
        self._layers = [Layer(layer, model.config, layout) for layer in model.layers]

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
        x = self._read(state, embedded[:, None])
        return self._head(self._layers[-1].norm(x, self._head_gains))

    def _read(self, state: LlamaState, embedded: Tensor) -> Tensor:
        """(B, T, H) to (B·T, H). T is over 1 only on an empty cache."""
        (batch, count, _), start = embedded.shape, state.length
        state.grow(count)
        positions = torch.arange(start, state.length, device=embedded.device)[None]
        cos, sin = rotation(self._rotary, embedded, positions)
        x = embedded.flatten(0, 1)
        for layer, (keys, values) in zip(
            self._layers, state.cache[..., : state.length, :], strict=True
        ):
            queries, keys[:, :, start:], values[:, :, start:] = layer.attending(x, batch, cos, sin)
            if count == 1:  # heads that share keys are as many queries of one head
                queries = queries.reshape(*keys.shape[:2], -1, keys.shape[3])
                attended = functional.scaled_dot_product_attention(queries, keys, values)
            else:
                attended = functional.scaled_dot_product_attention(
                    queries, keys, values, is_causal=True, enable_gqa=True
                ).transpose(1, 2)
            x = layer.after(x, attended)
        return x
