"""SmolVLM's vision tower in bfloat16, for processors that have it.

The patches go through each layer in blocks, and through attention head by head, so that what is
being worked on stays in the cache. On a CPU, torch's fused attention is three times slower.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from core.kernels.bfloat16 import rounded

_BLOCK = 256  # patches


class _Layer:
    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        parts = ((attention.q_proj, attention.scale), (attention.k_proj, 1), (attention.v_proj, 1))
        self._heads, self._activation = attention.num_heads, mlp.activation_fn
        self._norms = layer.layer_norm1, layer.layer_norm2
        self._query_key_value = rounded(
            torch.cat([part.weight * scale for part, scale in parts]),
            torch.cat([part.bias * scale for part, scale in parts]),
        )
        self._attended, self._up, self._down = (
            rounded(part.weight, part.bias) for part in (attention.out_proj, mlp.fc1, mlp.fc2)
        )

    def __call__(self, x: Tensor) -> Tensor:
        """(patches, H) to the same."""
        blocks, done = x.split(_BLOCK), []
        mixed = torch.cat([self._query_key_value(self._norms[0](b)).bfloat16() for b in blocks])
        queries, keys, values = (
            mixed.view(len(x), 3, self._heads, -1).permute(1, 2, 0, 3).contiguous()
        )
        for block, own in zip(blocks, queries.split(_BLOCK, dim=1), strict=True):
            heads = [(q @ k.T).softmax(1) @ v for q, k, v in zip(own, keys, values, strict=True)]
            block = block + self._attended(torch.cat(heads, dim=1).float())
            done.append(block + self._down(self._activation(self._up(self._norms[1](block)))))
        return torch.cat(done)


class RoundedTower:
    @torch.no_grad()
    def __init__(self, vision: Any) -> None:
        self._embeddings, self._norm = vision.embeddings, vision.post_layernorm
        self._layers = [_Layer(layer) for layer in vision.encoder.layers]
        self._side = vision.config.image_size // vision.config.patch_size

    def __call__(self, pixels: Tensor) -> Tensor:
        """(1, 3, side, side) to (1, patches, H)."""
        x = self._embeddings(pixels, pixels.new_ones(1, self._side, self._side, dtype=torch.bool))[
            0
        ]
        for layer in self._layers:
            x = layer(x)
        return self._norm(x)[None]
