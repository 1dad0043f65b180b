"""What a frozen SmolVLM makes of sentences when it is asked whether they are true of a photo.

The photo and the question are read once. The sentences follow as branches of a tree of tokens, in
which each token sees only its ancestors. So words that sentences start with are read once too, and
a sentence that is cut back costs only its new ending.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from core.kernels.bfloat16 import rounded
from core.models import hub
from core.models.features import Features
from core.models.processors import chat_text, load_processor

MAX_TOKENS = 96  # of one sentence; the rest is not read
_TREE = 128  # tokens that are read together
_SLOT = "\ue000"  # holds the sentence's place in the chat template


@dataclass(frozen=True)
class Reading:
    """Each sentence is a path through `states`: its own tokens, then the one that answers."""

    states: Tensor  # (N, D), half precision: the chosen layers, then each head's look at the photo
    paths: Tensor  # (S, T): rows of `states`, padded with -1
    spans: Tensor  # (S, T, 2): each token's characters in its sentence; empty for the answer


class _Tree:
    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}  # by parent and token; the root is -1
        self.paths: dict[int, list[int]] = {}  # by sentence

    def add(self, sentence: int, tokens: Sequence[int]) -> None:
        def child(parent: int, token: int) -> int:
            return self.nodes.setdefault((parent, token), len(self.nodes))

        self.paths[sentence] = list(accumulate(tokens, child, initial=-1))[1:]

    def ancestry(self) -> Tensor:
        """(N, N): whether the column is the row or one of its ancestors."""
        seen = torch.eye(len(self.nodes), dtype=torch.bool)
        for (parent, _), node in self.nodes.items():
            if parent >= 0:
                seen[node] |= seen[parent]
        return seen


def _trees(sequences: Sequence[Sequence[int]]) -> Iterator[_Tree]:
    tree = _Tree()
    for place in sorted(range(len(sequences)), key=lambda place: list(sequences[place])):
        if len(tree.nodes) >= _TREE:
            yield tree
            tree = _Tree()
        tree.add(place, sequences[place])
    yield tree


class _Layer:
    def __init__(self, layer: Any) -> None:
        def fused(*parts: Any) -> Any:
            return rounded(torch.cat([part.weight for part in parts]))

        attention, mlp = layer.self_attn, layer.mlp
        self.attention_norm, self.mlp_norm = layer.input_layernorm, layer.post_attention_layernorm
        self.query_key_value = fused(attention.q_proj, attention.k_proj, attention.v_proj)
        self.attended, self.down = fused(attention.o_proj), fused(mlp.down_proj)
        self.gate_up = fused(mlp.gate_proj, mlp.up_proj)


@dataclass(frozen=True)
class _Pass:
    memory: list[tuple[Tensor, Tensor]]  # each layer's keys and values (key heads, N, head size)
    states: list[Tensor]  # (N, H) after each layer
    looks: list[Tensor]  # (N, heads) for each layer: the share of attention on the photo


class Reader:
    """`question` has `{}` where the sentence goes. `layers` count from 1; none above them is run."""

    @torch.no_grad()
    def __init__(
        self, base: str, question: str, layers: Sequence[int], device: torch.device
    ) -> None:
        model = hub.load_model("AutoModelForImageTextToText", base, device)
        language = model.model.text_model
        self._config, self._rotary = language.config, language.rotary_emb
        self._embeddings = language.embed_tokens.weight.half()
        self._layers = [_Layer(layer) for layer in language.layers[: max(layers)]]
        self._kept, self._device = [layer - 1 for layer in layers], device

        processor = load_processor(base)
        self._tokenizer = processor.tokenizer
        before, after = question.split("{}")
        lead, space, self._opening = before.rpartition(" ")
        self._opening, self._closing = space + self._opening, after
        asked, ending = chat_text(processor, lead + _SLOT).split(_SLOT)
        prompt = processor(
            text=asked, images=[Image.new("RGB", (64, 64))], do_image_splitting=False
        )
        self._prompt = torch.tensor([int(token) for token in prompt["input_ids"][0]], device=device)
        self._is_photo = self._prompt == model.config.image_token_id
        self._ending = self._tokenizer.encode(ending, add_special_tokens=False)

    @staticmethod
    def size(config: Any, layers: Sequence[int]) -> int:
        """D of a `Reading`, from the language model's configuration."""
        return int(len(layers) * config.hidden_size + max(layers) * config.num_attention_heads)

    @torch.no_grad()
    def read(self, photo: Features, sentences: Sequence[str]) -> Reading:
        encoded = self._tokenizer(
            [self._opening + sentence + self._closing for sentence in sentences],
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            truncation=True,
            max_length=MAX_TOKENS,
        )
        embedded = self._embeddings[self._prompt].float()
        embedded[self._is_photo] = photo.regions.to(embedded)
        prompt = self._pass(embedded, torch.ones(len(embedded), len(embedded)).tril().bool(), None)

        longest = 1 + max(map(len, encoded.input_ids))
        paths = torch.full((len(sentences), longest), -1)
        spans = torch.zeros(len(sentences), longest, 2, dtype=torch.long)
        states: list[Tensor] = []
        for tree in _trees([ids + self._ending for ids in encoded.input_ids]):
            own = {s: [*path[: -len(self._ending)], path[-1]] for s, path in tree.paths.items()}
            nodes = sorted({node for path in own.values() for node in path})
            rows = {node: row for row, node in enumerate(nodes, sum(map(len, states)))}
            for sentence, path in own.items():
                paths[sentence, : len(path)] = torch.tensor([rows[node] for node in path])
                offsets = torch.tensor(encoded.offset_mapping[sentence]) - len(self._opening)
                spans[sentence, : len(offsets)] = offsets.clamp(0, len(sentences[sentence]))
            states.append(self._read_tree(tree, prompt, nodes).half().cpu())
        return Reading(torch.cat(states), paths, spans)

    def _read_tree(self, tree: _Tree, prompt: _Pass, nodes: list[int]) -> Tensor:
        """The states (len(nodes), D)."""
        tokens = [token for _, token in tree.nodes]
        done = self._pass(self._embeddings[tokens].float(), tree.ancestry(), prompt)
        kept = [
            functional.rms_norm(done.states[k][nodes], (self._config.hidden_size,))
            for k in self._kept
        ]
        return torch.cat([*kept, torch.cat(done.looks, dim=1)[nodes].sqrt()], dim=1)

    def _pass(self, x: Tensor, seen: Tensor, prompt: _Pass | None) -> _Pass:
        """Tokens (N, H), each of which sees the prompt and the tokens that `seen` (N, N) marks."""
        heads, groups = self._config.num_attention_heads, self._config.num_key_value_heads
        start, seen = len(self._prompt) if prompt else 0, seen.to(x.device)
        cos, sin = (part[0] for part in self._rotary(x, (start + seen.sum(1) - 1)[None]))
        half = cos.shape[1] // 2
        sin = torch.cat([-sin[:, :half], sin[:, half:]], dim=1)
        mask = functional.pad(torch.where(seen, 0.0, -torch.inf), (start, 0)).repeat(
            heads // groups, 1
        )
        is_photo = functional.pad(self._is_photo, (0, mask.shape[1] - len(self._prompt))).float()

        done = _Pass([], [], [])
        for index, layer in enumerate(self._layers):
            mixed = (
                layer.query_key_value(layer.attention_norm(x))
                .view(len(x), -1, 2 * half)
                .transpose(0, 1)
            )
            turned = mixed[: heads + groups]
            turned = torch.addcmul(turned * cos, turned.roll(half, dims=2), sin)
            keys, values = turned[heads:], mixed[heads + groups :]
            if prompt:
                keys, values = (
                    torch.cat(both, dim=1)
                    for both in zip(prompt.memory[index], (keys, values), strict=True)
                )
            else:
                done.memory.append((keys, values))
            queries = turned[:heads].reshape(groups, -1, 2 * half)  # heads that share keys
            weights = torch.baddbmm(mask, queries, keys.mT, alpha=(2 * half) ** -0.5).softmax(2)
            x = x + layer.attended(
                (weights @ values).view(heads, len(x), -1).transpose(0, 1).flatten(1)
            )
            gate, up = layer.gate_up(layer.mlp_norm(x)).chunk(2, dim=1)
            x = x + layer.down(functional.silu(gate) * up)
            done.states.append(x)
            done.looks.append((weights @ is_photo).view(heads, -1).T)
        return done
