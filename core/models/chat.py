"""The text side of a SmolVLM-family model: its tokens, and the chat in which it sees one photo."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from tokenizers import Encoding, Tokenizer
from torch import Tensor

from core.models import hub
from core.models.processors import chat_text, check_plain, load_processor
from core.support.errors import ParacapError

_SLOT = "\ue000"  # holds the instruction's place in the chat template
_FILE = "chat.json"


def check_family(base: str) -> None:
    kind = hub.load_config(base).model_type
    if kind not in ("idefics3", "smolvlm"):
        raise ParacapError(f"{base}: a {kind} model, not of the SmolVLM family")


@dataclass(frozen=True)
class _Template:
    tokenizer: str  # as JSON
    before: str  # the instruction; it holds the photo's tokens
    after: str  # up to where the model answers
    image_token: int
    end: int


class Chat:
    """Once saved, it loads without transformers, whose import takes seconds. Safe among threads."""

    def __init__(self, template: _Template) -> None:
        self._template, self.image_token, self.end = template, template.image_token, template.end
        self.tokenizer, self._literal = (Tokenizer.from_str(template.tokenizer) for _ in range(2))
        self._literal.encode_special_tokens = True
        for tokenizer in (self.tokenizer, self._literal):
            tokenizer.no_truncation()
            tokenizer.no_padding()

    @classmethod
    def of(cls, base: str) -> Chat:
        check_family(base)
        processor = load_processor(base)
        before, after = chat_text(processor, _SLOT).split(_SLOT)
        shown = processor(
            text=before, images=[Image.new("RGB", (64, 64))], do_image_splitting=False
        )
        own = processor.tokenizer.backend_tokenizer
        before = own.decode(list(map(int, shown["input_ids"][0])), skip_special_tokens=False)
        image, end = map(own.token_to_id, (processor.image_token, processor.end_of_utterance_token))
        return cls(_Template(own.to_str(), before, after, image, end))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(vars(self._template)))

    @classmethod
    def load(cls, folder: Path) -> Chat:
        return cls(_Template(**json.loads((folder / _FILE).read_bytes())))

    def prompt(self, instruction: str, closed: bool = True) -> Tensor:
        """The tokens (P,) of a turn with the photo. If not `closed`, `ending` is left to follow."""
        check_plain(self.tokenizer.get_added_tokens_decoder(), instruction, "the prompt")
        text = self._template.before + instruction + self._template.after * closed
        return torch.tensor(self.tokenizer.encode(text, add_special_tokens=False).ids)

    @property
    def ending(self) -> list[int]:
        return list(self.tokenizer.encode(self._template.after, add_special_tokens=False).ids)

    def encode(self, text: str) -> Encoding:
        """What looks like a control token stays text."""
        return self._literal.encode(text, add_special_tokens=False)

    def pieces(self) -> list[str]:
        """Each token's own text."""
        tokens = [[token] for token in range(self.tokenizer.get_vocab_size())]
        return list(self.tokenizer.decode_batch(tokens, skip_special_tokens=False))
