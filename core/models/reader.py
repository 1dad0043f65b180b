"""What a frozen SmolVLM makes of sentences when it is asked whether they are true of a photo.

The photo and the question are read once. The sentences follow as branches of trees of tokens. So
words that sentences start with are read once too, and a sentence that is cut back costs only its
new ending.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from core.kernels.linear import rounded
from core.models import hub
from core.models.chat import Chat
from core.models.features import Features
from core.models.llama import Layer, rotation
from core.models.quantised import QuantisedPasses, is_quantised
from core.models.trees import Forest, grow

MAX_TOKENS = 96  # of one sentence; the rest is not read
_TOGETHER = 64  # trees in one pass of torch


@dataclass(frozen=True)
class Reading:
    """Each sentence is a path through `states`: its own tokens, then the one that answers."""

    states: Tensor  # (N, D), half precision: the chosen layers, then each head's look at the photo
    paths: Tensor  # (S, T): rows of `states`, padded with -1
    spans: Tensor  # (S, T, 2): each token's characters in its sentence; empty for the answer


class _Passes:
    """In torch: the trees of all photos in one batch, each behind its own photo's prompt."""

    @torch.no_grad()
    def __init__(self, base: str, layers: Sequence[int], device: torch.device) -> None:
        self.chat, self._kept, self._device = Chat.of(base), layers, device
        language = hub.load_model("AutoModelForImageTextToText", base, device).model.text_model
        self._rotary, self._embeddings = language.rotary_emb, language.embed_tokens.weight.half()
        self._layers = [
            Layer(own, language.config, rounded) for own in language.layers[: max(layers)]
        ]

    def __call__(self, prompt: Tensor, forests: Sequence[Forest]) -> list[tuple[Tensor, Tensor]]:
        """For each tree's kept nodes: the states (N, layers, H), and each head's look (N, heads)."""
        prompt = prompt.to(self._device)
        is_photo, found = prompt == self.chat.image_token, []
        x = self._embeddings[prompt].float().repeat(len(forests), 1, 1)
        x[:, is_photo] = torch.stack([forest.photo.regions for forest in forests]).to(x)
        causal = torch.ones(1, len(prompt), len(prompt), dtype=torch.bool).tril()
        memory = [kept for kept, _, _ in self._pass(x, causal, [], [])]

        owned = [(owner, tree) for owner, forest in enumerate(forests) for tree in forest.trees]
        for start in range(0, len(owned), _TOGETHER):
            owners, trees = zip(*owned[start : start + _TOGETHER], strict=True)
            tokens = pad_sequence([tree.tokens for tree in trees], batch_first=True)
            seen = torch.eye(tokens.shape[1], dtype=torch.bool).repeat(len(trees), 1, 1)
            for own, tree in zip(seen, trees, strict=True):
                own[: len(tree), : len(tree)] = tree.ancestry()
            x, states, looks = self._embeddings[tokens.to(self._device)].float(), [], []
            for number, (_, after, weights) in enumerate(self._pass(x, seen, memory, owners), 1):
                states += [after] * (number in self._kept)
                looks.append((weights[..., : len(prompt)] @ is_photo.float()).mT)
            both = zip(torch.stack(states, 2), torch.cat(looks, 2), trees, strict=True)
            found += [(own[tree.kept], look[tree.kept]) for own, look, tree in both]
        return found

    def _pass(
        self, x: Tensor, seen: Tensor, memory: Sequence[Tensor], owners: Sequence[int]
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Tokens (B, T, H), which see their owner's `memory` and the tokens that `seen` marks.

        For each layer: keys and values (2, B, key heads, S, head size), the states (B, T, H), and
        the attention (B, heads, T, S).
        """
        start, seen = memory[0].shape[3] if memory else 0, seen.to(x.device)
        cos, sin = rotation(self._rotary, x, start + seen.sum(2) - 1)
        mask = functional.pad(torch.where(seen, 0.0, -torch.inf), (start, 0))[:, None]
        (batch, count, _), x = x.shape, x.flatten(0, 1)
        for index, layer in enumerate(self._layers):
            queries, *new = layer.attending(x, batch, cos, sin)
            kept = torch.stack(new)
            if memory:
                kept = torch.cat([memory[index][:, list(owners)], kept], dim=3)
            keys, values = kept
            shared = queries.reshape(*keys.shape[:2], -1, keys.shape[3])  # heads that share keys
            scores = (shared @ keys.mT).view(batch, -1, count, keys.shape[2])
            weights = mask.add(scores, alpha=keys.shape[3] ** -0.5).softmax(3)
            attended = (weights.view(*shared.shape[:3], -1) @ values).view_as(queries)
            x = layer.after(x, attended.transpose(1, 2))
            yield kept, x.view(batch, count, -1), weights


class Reader:
    """`question` has `{}` where the sentence goes. `layers` count from 1; none above them is run."""

    def __init__(
        self, base: str, question: str, layers: Sequence[int], device: torch.device
    ) -> None:
        self._passes = (
            QuantisedPasses(base, layers)
            if is_quantised(base, device)
            else _Passes(base, layers, device)
        )
        before, self._closing = question.split("{}")
        lead, space, opening = before.rpartition(" ")
        self._chat, self._opening = self._passes.chat, space + opening
        self._prompt = self._chat.prompt(lead, closed=False)

    @staticmethod
    def size(config: Any, layers: Sequence[int]) -> int:
        """D of a `Reading`, from the language model's configuration."""
        return int(len(layers) * config.hidden_size + max(layers) * config.num_attention_heads)

    def read(self, photo: Features, sentences: Sequence[str]) -> Reading:
        return self.read_many([(photo, sentences)])[0]

    @torch.no_grad()
    def read_many(self, photos: Sequence[tuple[Features, Sequence[str]]]) -> list[Reading]:
        forests, spans = [], []
        for photo, sentences in photos:
            encoded = [self._chat.encode(self._opening + own + self._closing) for own in sentences]
            trees = grow([own.ids[:MAX_TOKENS] for own in encoded], self._chat.ending)
            forests.append(Forest(photo, list(trees)))
            offsets = [torch.tensor([*own.offsets[:MAX_TOKENS], (0, 0)]) for own in encoded]
            ends = torch.tensor(list(map(len, sentences)))[:, None, None]
            spans.append(
                (pad_sequence(offsets, True) - len(self._opening)).clamp(min=0).minimum(ends)
            )
        done = iter(self._passes(self._prompt, forests))
        return [_reading(*pair, done) for pair in zip(forests, spans, strict=True)]


def _reading(forest: Forest, spans: Tensor, done: Iterator[tuple[Tensor, Tensor]]) -> Reading:
    paths, parts = torch.full(spans.shape[:2], -1), list[Tensor]()
    for tree in forest.trees:
        rows = {node: row for row, node in enumerate(tree.kept, sum(map(len, parts)))}
        for sentence, path in tree.paths.items():
            paths[sentence, : len(path)] = torch.tensor([rows[node] for node in path])
        states, looks = next(done)
        normed = functional.rms_norm(states, states.shape[2:]).flatten(1)
        parts.append(torch.cat([normed, looks.sqrt()], dim=1).half().cpu())
    return Reading(torch.cat(parts), paths, spans)
