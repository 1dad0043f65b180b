"""A vector for any word: the word alone through a sentence encoder."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import torch
from cachetools import LRUCache
from torch import Tensor

from core.kernels.devices import exclusive
from core.models import hub
from core.models.bert import Bert

_LONGEST = 16  # tokens of a word


class _AnyEncoder:
    """As `Bert`, through transformers."""

    def __init__(self, name: str, device: torch.device) -> None:
        self._tokenizer = hub.load_tokenizer(name)
        self._model = hub.load_model("AutoModel", name, device)
        self.size = int(self._model.config.hidden_size)

    def __call__(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        options = {"padding": True, "truncation": True, "max_length": _LONGEST}
        batch = self._tokenizer(texts, return_tensors="pt", **options).to(self._model.device)
        return self._model(**batch).last_hidden_state, batch.attention_mask


def _bert(name: str, device: torch.device) -> Bert:
    folder = hub.locate(name)
    with hub.loading(name):
        return Bert(folder, _LONGEST, device)


class WordEncoder:
    def __init__(self, name: str, device: torch.device) -> None:
        with exclusive(device):
            self._model = _bert(name, device) if name == hub.MINILM else _AnyEncoder(name, device)
        self._known: LRUCache[str, Tensor] = LRUCache(50_000)
        self._device, self.size = device, int(self._model.size)

    @torch.no_grad()
    def encode(self, words: Sequence[str]) -> Tensor:
        """Unit vectors (N, D) on the CPU."""
        found = {word: self._known[word] for word in words if word in self._known}
        new = sorted(set(words) - found.keys(), key=lambda word: (len(word), word))
        for start in range(0, len(new), 256):
            chunk = new[start : start + 256]
            with torch.autocast(self._device.type, enabled=False):
                hidden, mask = self._model(chunk)
            pooled = (hidden * mask[..., None]).sum(1)
            for word, vector in zip(
                chunk, torch.nn.functional.normalize(pooled).cpu(), strict=True
            ):
                found[word] = self._known[word] = vector.clone()
        return torch.stack([found[word] for word in words]) if words else torch.zeros(0, self.size)


@cache
def load_word_encoder(name: str, device: torch.device) -> WordEncoder:
    return WordEncoder(name, device)
