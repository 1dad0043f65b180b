"""A SmolVLM-family model with a LoRA adapter on its language model, as a captioner.

Its frozen vision tower is an encoder like any other, so its output can be cached. transformers
and peft score sequences and train; `LlamaDecoder` writes. `QuantisedVlm` only writes.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from core.formats.text import clean
from core.kernels.devices import cpu_has_bfloat16, one_thread
from core.kernels.linear import Layout, halved, prepared, rounded
from core.models import hub
from core.models.base import Captioner
from core.models.chat import Chat
from core.models.encoders import ROUNDED
from core.models.features import Features
from core.models.llama import LlamaDecoder, LlamaState
from core.models.quantised import QuantisedDecoder

_UNWANTED = re.compile(r"[\n\r\t*#`|]")  # lists and Markdown are no part of a paragraph
_LORA_SCALE = 2  # α over the rank


@dataclass(frozen=True)
class VlmConfig:
    base: str = hub.SMOLVLM
    prompt: str = "Describe this image in one paragraph."
    rank: int = 8
    dropout: float = 0.0
    rounded: bool = False  # computes in 8 bits on a CPU, and in half precision on a GPU

    @property
    def encoder(self) -> str:
        return f"{ROUNDED if self.rounded else 'vlm'}:{self.base}"


def _banned(chat: Chat, size: int) -> Tensor:
    """(V,): -inf for each token that may not be written, and else 0."""
    special, banned = chat.tokenizer.get_added_tokens_decoder(), torch.full((size,), -torch.inf)
    allowed = [
        t for t, p in enumerate(chat.pieces()) if t not in special and not _UNWANTED.search(p)
    ]
    banned[[*allowed, chat.end]] = 0
    return banned


class _Chatting(Captioner):
    """The text side, which is the same however the scores are computed."""

    kind = "vlm"
    config: VlmConfig
    prompt: Tensor  # (P,): all of the prompt but its last token, which is `first`

    def _open(self, chat: Chat) -> None:
        self._chat, self.end = chat, chat.end
        self._instruct(self.config.prompt)

    def _instruct(self, instruction: str) -> None:
        prompt = self._chat.prompt(instruction)
        self.prompt, self.first = prompt[:-1], int(prompt[-1])

    def prompted(self, instruction: str) -> Self:
        other = copy.copy(self)
        other._instruct(instruction)
        return other

    @cached_property
    def spellings(self) -> Sequence[str]:
        return ["" if t == self.end else piece for t, piece in enumerate(self._chat.pieces())]

    def tokenize(self, text: str) -> list[int]:
        return list(self._chat.encode(" " + clean(text)).ids)

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        return [self._chat.tokenizer.decode([t], skip_special_tokens=False) for t in tokens]

    def text(self, tokens: Sequence[int]) -> str:
        """Decoded as a whole, because one character can span several tokens."""
        return str(self._chat.tokenizer.decode(list(tokens))).replace("\ufffd", "")


class QuantisedVlm(_Chatting):
    """A checkpoint that allows rounding, as a CPU writes with it. It is ready once it has weights."""

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def working(self) -> AbstractContextManager[object]:
        return one_thread()

    def load_own_weights(self, weights: Mapping[str, Tensor]) -> None:
        for name, weight in weights.items():
            if self.config.rank not in weight.shape:
                raise ValueError(f"the tensor {name} does not fit")
        self._decoder = QuantisedDecoder(self.config.base, weights, _LORA_SCALE, _banned)
        self._open(self._decoder.chat)

    def start(self, features: Sequence[Features]) -> LlamaState:
        self.check(features)
        return self._decoder.prefill(self._decoder.embed(self.prompt, features))

    def step(self, state: LlamaState, tokens: Tensor) -> tuple[Tensor, None]:
        return self._decoder.step(state, self._decoder.embed(tokens)), None

    def score(self, features: Sequence[Features], sequences: Sequence[Sequence[int]]) -> Tensor:
        raise NotImplementedError("a frozen model only writes")


class Vlm(_Chatting):
    banned: Tensor  # (V,): 0 or -inf

    def __init__(self, config: VlmConfig) -> None:
        from peft import LoraConfig, inject_adapter_in_model

        super().__init__(config)
        self._open(Chat.of(config.base))
        base = hub.load_model("AutoModelForImageTextToText", config.base, torch.device("cpu"))
        lora = LoraConfig(
            r=config.rank,
            lora_alpha=_LORA_SCALE * config.rank,
            lora_dropout=config.dropout,
            target_modules=r".*_proj",
        )
        self.language: Any = inject_adapter_in_model(lora, base.model.text_model)
        self.head: nn.Linear = base.lm_head
        self._frozen: LlamaDecoder | None = None
        banned = _banned(self._chat, self.head.out_features)
        self.register_buffer("banned", banned, persistent=False)

    def own_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.state_dict().items() if ".lora_" in name}

    def _embed_prompt(self, features: Sequence[Features]) -> Tensor:
        """(B, P, H)"""
        self.check(features)
        prompt = self.prompt.to(self.device)
        embedded = self.language.embed_tokens(prompt).repeat(len(features), 1, 1)
        photos = torch.stack([item.regions for item in features])
        embedded[:, prompt == self._chat.image_token] = photos.to(embedded)
        return embedded

    def _decoder(self, layout: Layout) -> LlamaDecoder:
        return LlamaDecoder(self.language, self.head.weight, self.banned, layout)

    def freeze(self) -> Self:
        super().freeze()
        self._frozen = self._decoder(rounded if self.config.rounded else halved)
        # The decoder has its own copy of these, and a frozen model never calls `score`.
        for weight in self._base_matrices():
            weight.data = weight.new_empty(0)
        return self

    def _base_matrices(self) -> list[nn.Parameter]:
        """The frozen linear layers' weights, without a head that is also the embedding."""
        return [
            weight
            for name, weight in self.named_parameters()
            if ".base_layer." in name or (weight is self.head.weight and name.startswith("head"))
        ]

    def start(self, features: Sequence[Features]) -> LlamaState:
        decoder = self._frozen or self._decoder(prepared)
        return decoder.prefill(self._embed_prompt(features))

    def step(self, state: LlamaState, tokens: Tensor) -> tuple[Tensor, None]:
        return state.decoder.step(state, self.language.embed_tokens(tokens)), None

    def score(self, features: Sequence[Features], sequences: Sequence[Sequence[int]]) -> Tensor:
        rows = [torch.tensor([self.first, *sequence[:-1]]) for sequence in sequences]
        inputs = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.device)
        words = self.language.embed_tokens(inputs.clamp(min=0))
        embedded = torch.cat([self._embed_prompt(features), words], dim=1)
        hidden = self.language(inputs_embeds=embedded, use_cache=False).last_hidden_state
        return nn.functional.linear(
            hidden[:, len(self.prompt) :][inputs >= 0], self.head.weight, self.banned
        )

    def score_together(self, photo: Features, sequences: Sequence[Sequence[int]]) -> Tensor:
        """As `score`, for sequences about one photo, whose prompt is then read only once."""
        start, rows = len(self.prompt), [[self.first, *sequence[:-1]] for sequence in sequences]
        tokens = torch.tensor([token for row in rows for token in row], device=self.device)
        embedded = torch.cat([self._embed_prompt([photo])[0], self.language.embed_tokens(tokens)])
        seen = torch.block_diag(
            *(torch.ones(size, size) for size in (start, *map(len, rows)))
        ).bool()
        seen[:, :start] = True
        seen = seen.tril().to(self.device)
        halve = self.config.rounded and cpu_has_bfloat16(self.device)
        with torch.autocast("cpu", torch.bfloat16, enabled=halve):
            hidden = self.language(
                inputs_embeds=embedded[None],
                attention_mask=torch.where(seen, 0.0, -torch.inf)[None, None],
                position_ids=(seen.sum(1) - 1)[None],
                use_cache=False,
            ).last_hidden_state
            return nn.functional.linear(hidden[0, start:], self.head.weight, self.banned)

    def round_base(self) -> None:
        """For `score_together` alone: spare autocast a copy of each frozen weight at each step."""
        if self.config.rounded and cpu_has_bfloat16(self.device):
            for weight in self._base_matrices():
                weight.data = weight.data.bfloat16()
