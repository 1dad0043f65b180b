"""A BERT's last hidden states from torch's own layers, since importing transformers takes seconds."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

_PARTS = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


class Bert:
    """For MiniLM's folder: a plain BERT with GELU and absolute positions."""

    def __init__(self, folder: Path, longest: int, device: torch.device) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(longest)
        self._tokenizer.enable_padding(pad_id=config["pad_token_id"])
        weights = {
            k: v.to(device, torch.float32)
            for k, v in load_file(folder / "model.safetensors").items()
        }
        self._words, self._positions, self._types, *self._norm = (
            weights[f"embeddings.{name}"]
            for name in (
                *(f"{part}_embeddings.weight" for part in ("word", "position", "token_type")),
                *("LayerNorm.weight", "LayerNorm.bias"),
            )
        )
        self.size, self._epsilon, self._layers = config["hidden_size"], config["layer_norm_eps"], []
        for number in range(config["num_hidden_layers"]):
            own: dict[str, Tensor] = {}
            at = f"encoder.layer.{number}"
            for end in ("weight", "bias"):
                own |= {f"{a}.{end}": weights[f"{at}.{b}.{end}"] for a, b in _PARTS.items()}
                mixed = [
                    weights[f"{at}.attention.self.{n}.{end}"] for n in ("query", "key", "value")
                ]
                own[f"self_attn.in_proj_{end}"] = torch.cat(mixed)
            sizes = self.size, config["num_attention_heads"], config["intermediate_size"]
            layer = nn.TransformerEncoderLayer(
                *sizes, 0, "gelu", self._epsilon, batch_first=True, device="meta"
            )
            layer.load_state_dict(own, assign=True)
            self._layers.append(layer.eval().requires_grad_(False))

    def __call__(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """The states (B, T, H), and 1 where there is a token (B, T)."""
        encoded = self._tokenizer.encode_batch(list(texts))
        both = torch.tensor([[own.ids, own.attention_mask] for own in encoded])
        tokens, mask = both.to(self._words.device).unbind(1)
        x = self._words[tokens] + self._types[0] + self._positions[: tokens.shape[1]]
        x = functional.layer_norm(x, x.shape[2:], self._norm[0], self._norm[1], self._epsilon)
        for layer in self._layers:
            x = layer(x, src_key_padding_mask=mask == 0)
        return x, mask
