"""A SmolVLM-family model with a LoRA adapter on its language model, as a captioner.

Its frozen vision tower is an encoder like any other, so its output can be cached. transformers
and peft score sequences and train; `LlamaDecoder` writes.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from core.formats.text import clean
from core.kernels.bfloat16 import has_bfloat16, rounded
from core.kernels.linear import Layout, halved, prepared
from core.models import hub
from core.models.base import Captioner
from core.models.features import Features
from core.models.llama import LlamaDecoder, LlamaState
from core.models.processors import chat_text, load_processor
from core.support.errors import ParacapError

_UNWANTED = re.compile(r"[\n\r\t*#`|]")  # lists and Markdown are no part of a paragraph


@dataclass(frozen=True)
class VlmConfig:
    base: str = hub.SMOLVLM
    prompt: str = "Describe this image in one paragraph."
    rank: int = 8
    dropout: float = 0.0
    rounded: bool = False  # computes in bfloat16 on the processors that have it

    @property
    def encoder(self) -> str:
        return f"{'vlm-rounded' if self.rounded else 'vlm'}:{self.base}"


class Vlm(Captioner):
    kind = "vlm"
    config: VlmConfig
    banned: Tensor  # (V,): 0 or -inf
    prompt: Tensor  # (P,): all of the prompt but its last token, which is `first`

    def __init__(self, config: VlmConfig) -> None:
        from peft import LoraConfig, inject_adapter_in_model

        super().__init__(config)
        base = hub.load_model("AutoModelForImageTextToText", config.base, torch.device("cpu"))
        if base.config.model_type not in ("idefics3", "smolvlm"):
            raise ParacapError(
                f"{config.base}: a {base.config.model_type} model, not of the SmolVLM family"
            )
        lora = LoraConfig(
            r=config.rank,
            lora_alpha=2 * config.rank,
            lora_dropout=config.dropout,
            target_modules=r".*_proj",
        )
        self.language: Any = inject_adapter_in_model(lora, base.model.text_model)
        self.head: nn.Linear = base.lm_head
        self._image_token = base.config.image_token_id
        self._frozen: LlamaDecoder | None = None
        self._processor = load_processor(config.base)
        self._read_tokenizer(self._processor)
        self._instruct(config.prompt)

    def _read_tokenizer(self, processor: Any) -> None:
        self._tokenizer = tokenizer = processor.tokenizer
        self.end = tokenizer.convert_tokens_to_ids(processor.end_of_utterance_token)
        self._pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        special = set(tokenizer.added_tokens_decoder)
        allowed = [
            t for t, p in enumerate(self._pieces) if t not in special and not _UNWANTED.search(p)
        ]
        self.register_buffer(
            "banned", torch.full((self.head.out_features,), -torch.inf), persistent=False
        )
        self.banned[[*allowed, self.end]] = 0

    def _instruct(self, instruction: str) -> None:
        chat, tile = chat_text(self._processor, instruction), Image.new("RGB", (64, 64))
        prompt = self._processor(text=chat, images=[tile], do_image_splitting=False)
        *before, self.first = (int(token) for token in prompt["input_ids"][0])
        self.prompt = torch.tensor(before)

    def prompted(self, instruction: str) -> Self:
        other = copy.copy(self)
        other._instruct(instruction)
        return other

    @property
    def spellings(self) -> Sequence[str]:
        return ["" if token == self.end else piece for token, piece in enumerate(self._pieces)]

    def own_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.state_dict().items() if ".lora_" in name}

    def tokenize(self, text: str) -> list[int]:
        options = {"add_special_tokens": False, "split_special_tokens": True}
        return list(self._tokenizer.encode(" " + clean(text), **options))

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        return [self._pieces[token] for token in tokens]

    def text(self, tokens: Sequence[int]) -> str:
        """Decoded as a whole, because one character can span several tokens."""
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True)).replace("\ufffd", "")

    def _embed_prompt(self, features: Sequence[Features]) -> Tensor:
        """(B, P, H)"""
        self.check(features)
        prompt = self.prompt.to(self.device)
        embedded = self.language.embed_tokens(prompt).repeat(len(features), 1, 1)
        photos = torch.stack([item.regions for item in features])
        embedded[:, prompt == self._image_token] = photos.to(embedded)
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
        halve = self.config.rounded and has_bfloat16(self.device)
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
        if self.config.rounded and has_bfloat16(self.device):
            for weight in self._base_matrices():
                weight.data = weight.data.bfloat16()
