"""SmolVLM's vision tower and language model, from transformers' modules to 8-bit graphs.

A change to what they compute needs a new version of the stored format `graph`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from core.kernels.graph import Graph, rotated

Weights = Callable[[Any], Tensor]  # a linear module's weight (out, in) in float32, perhaps adapted


def _centred(x: Tensor, axis: int = -1) -> Tensor:
    """If all that enters the stream has a mean of 0, a layer norm is an RMS norm."""
    return x.float() - x.float().mean(axis, keepdim=True)


def _seeing(graph: Graph, stream: str, norm: Any, *layers: Any) -> list[str]:
    weights = [layer.weight.float() for layer in layers]
    biases = [
        layer.bias.float() + weight @ norm.bias.float()
        for layer, weight in zip(layers, weights, strict=True)
    ]
    return graph.reading(stream, norm.eps, [weight * norm.weight for weight in weights], biases)


def tower(graph: Graph, model: Any) -> None:
    """`patches` (1, N, 3 · patch²) to `tokens` (1, N / scale², H), as the connector gives them."""
    vision, embeddings = model.vision_model, model.vision_model.embeddings
    patch, config = embeddings.patch_embedding, vision.config
    side, scale = config.image_size // config.patch_size, model.connector.scale_factor
    # transformers looks up positions in a way of its own, so it is asked for a blank tile's.
    blank = torch.zeros(1, 3, config.image_size, config.image_size)
    offsets = embeddings.float()(blank, torch.ones(1, side, side, dtype=torch.bool))
    projection = rotated(_centred(patch.weight.flatten(1).T))
    x = graph.op("MatMul", graph.input("patches", [1, side**2, len(projection)]), projection)
    x = graph.op("Add", x, rotated(_centred(offsets)))

    def adding(x: str, hidden: str, layer: Any, spread: bool = False) -> str:
        x = graph.adding(x, hidden, _centred(layer.weight, axis=0), spread)
        return graph.op("Add", x, rotated(_centred(layer.bias)))

    for layer in vision.encoder.layers:
        attention, mlp = layer.self_attn, layer.mlp
        mixed = _seeing(
            graph, x, layer.layer_norm1, attention.q_proj, attention.k_proj, attention.v_proj
        )
        attended = graph.op(".MultiHeadAttention", *mixed, num_heads=attention.num_heads)
        x = adding(x, attended, attention.out_proj)
        [hidden] = _seeing(graph, x, layer.layer_norm2, mlp.fc1)
        x = adding(x, graph.op(".FastGelu", hidden), mlp.fc2, spread=True)

    norm, few = vision.post_layernorm, side // scale
    x = graph.op("MatMul", x, rotated(torch.eye(config.hidden_size)).T)
    x = graph.op("LayerNormalization", x, norm.weight.float(), norm.bias.float(), epsilon=norm.eps)
    x = graph.op("Reshape", x, torch.tensor([few, scale, few, -1]))
    x = graph.op("Transpose", x, perm=[0, 2, 1, 3])
    x = graph.op("Reshape", x, torch.tensor([1, few**2, -1]))
    connector = model.connector.modality_projection.proj.weight.float().T
    graph.output(graph.op("MatMul", x, connector, name="tokens"))


def cache_names(layers: int) -> list[tuple[str, str]]:
    """Each layer's keys and then its values, as an input and as an output."""
    return [(f"{part}{n}", f"new_{part}{n}") for n in range(layers) for part in ("keys", "values")]


def _layers(
    graph: Graph, language: Any, weight: Weights, count: int, is_tree: bool
) -> tuple[list[str], list[str]]:
    """The stream after each layer; and for a tree, each layer's attention (B, heads, T, S).

    The inputs are `x` (B, T, H), rotated; the cache (B, key heads, capacity, head size); `total`,
    its length S with these tokens; and `last` (B,), which is one less. A tree's tokens also have
    `positions` (B, T) and a `mask` (B, 1, T, S).
    """
    config, groups = language.config, language.config.num_key_value_heads
    x = graph.input("x", ["batch", "tokens", config.hidden_size])
    turns = language.rotary_emb(torch.zeros(1), torch.arange(config.max_position_embeddings)[None])
    shared = [graph.input("last", ["batch"], "int32"), graph.input("total", [1], "int32")]
    shared += [graph.constant(turn[0, :, : config.head_dim // 2]) for turn in turns]
    if is_tree:
        shared.append(graph.input("positions", ["batch", "tokens"], "int64"))
        shared.append(graph.input("mask", ["batch", 1, "tokens", "seen"]))

    streams, looks, names = [], [], iter(cache_names(count))
    for layer in language.layers[:count]:
        attention, mlp = layer.self_attn, layer.mlp
        before, after = zip(next(names), next(names), strict=True)
        cache = [graph.input(n, ["batch", groups, "capacity", config.head_dim]) for n in before]
        fused = torch.cat(
            [weight(p) for p in (attention.q_proj, attention.k_proj, attention.v_proj)]
        )
        [mixed] = graph.reading(x, config.rms_norm_eps, [fused * layer.input_layernorm.weight])
        attended, _, _, *look = graph.ops(
            ".GroupQueryAttention",
            [mixed, "", "", *cache, *shared],
            ["", *after, *[""] * is_tree],
            num_heads=config.num_attention_heads,
            kv_num_heads=groups,
            do_rotary=1,
            qk_output=2 * is_tree,  # after the softmax
        )
        for name in after:
            graph.output(name)
        x = graph.adding(x, attended, weight(attention.o_proj))
        gains = layer.post_attention_layernorm.weight
        gate, up = graph.reading(
            x, config.rms_norm_eps, [weight(mlp.gate_proj) * gains, weight(mlp.up_proj) * gains]
        )
        hidden = graph.op("Mul", graph.op(".QuickGelu", gate, alpha=1.0), up)  # that is SiLU
        x = graph.adding(x, hidden, weight(mlp.down_proj), spread=True)
        streams.append(x)
        looks += look
    return streams, looks


def writer(graph: Graph, language: Any, weight: Weights, head: Tensor, bias: Tensor) -> None:
    """To `scores` (B, V) of the token that follows."""
    streams, _ = _layers(graph, language, weight, len(language.layers), is_tree=False)
    last = graph.op("Gather", streams[-1], torch.tensor(-1), axis=1)
    head = head.float() * language.norm.weight
    [scores] = graph.reading(last, language.config.rms_norm_eps, [head], [bias])
    graph.output(graph.op("Identity", scores, name="scores"))


def reader(graph: Graph, language: Any, layers: Sequence[int]) -> None:
    """To `states` (B, T, D): the rotated stream after these layers, then each head's attention to
    the photo, whose tokens lie from `first` (1,) up to `beyond` (1,)."""
    streams, looks = _layers(graph, language, lambda p: p.weight.float(), max(layers), is_tree=True)
    span, last = (
        [graph.input(name, [1], "int64") for name in ("first", "beyond")],
        torch.tensor([3]),
    )
    looks = [graph.op("Slice", look, *span, last) for look in looks]
    shares = graph.op(
        "Concat", *(graph.op("ReduceSum", n, last, keepdims=0) for n in looks), axis=1
    )
    parts = [*(streams[n - 1] for n in layers), graph.op("Transpose", shares, perm=[0, 2, 1])]
    graph.output(graph.op("Concat", *parts, axis=2, name="states"))
