"""A vector for any word: the word alone through a sentence encoder."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import torch
from cachetools import LRUCache
from torch import Tensor

from core.models import hub


class WordEncoder:
    def __init__(self, name: str, device: torch.device) -> None:
        self._tokenizer = hub.load_tokenizer(name)
        self._model = hub.load_model("AutoModel", name, device)
        self._known: LRUCache[str, Tensor] = LRUCache(50_000)
        self.size = int(self._model.config.hidden_size)

    @torch.no_grad()
    def encode(self, words: Sequence[str]) -> Tensor:
        """Unit vectors (N, D) on the CPU."""
        found = {word: self._known[word] for word in words if word in self._known}
        new = sorted(set(words) - found.keys(), key=lambda word: (len(word), word))
        for start in range(0, len(new), 256):
            chunk = new[start : start + 256]
            batch = self._tokenizer(
                chunk, padding=True, truncation=True, max_length=16, return_tensors="pt"
            )
            with torch.autocast(self._model.device.type, enabled=False):
                hidden = self._model(**batch.to(self._model.device)).last_hidden_state
            pooled = (hidden * batch.attention_mask[..., None]).sum(1)
            for word, vector in zip(
                chunk, torch.nn.functional.normalize(pooled).cpu(), strict=True
            ):
                found[word] = self._known[word] = vector.clone()
        return torch.stack([found[word] for word in words]) if words else torch.zeros(0, self.size)


@cache
def load_word_encoder(name: str, device: torch.device) -> WordEncoder:
    return WordEncoder(name, device)
