"""The language discriminator behind LS: a BiLSTM with one sigmoid output.

Each word enters as a learned embedding plus its MiniLM vector, so that a word which the training
text lacks still reads as a noun or an adjective. The sentence's logit is that of its worst place.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from core.formats.text import model_words
from core.models import hub
from core.models.base import Model
from core.models.vocabulary import UNKNOWN, Vocabulary
from core.models.word_encoder import load_word_encoder


@dataclass(frozen=True)
class LanguageConfig:
    vocabulary: Sequence[str]
    word_model: str = hub.MINILM
    word_size: int = 384
    width: int = 512  # of both directions together
    dropout: float = 0.3


class LanguageDiscriminator(Model):
    kind = "language"
    config: LanguageConfig

    def __init__(self, config: LanguageConfig) -> None:
        super().__init__(config)
        self.vocabulary = Vocabulary(config.vocabulary)
        size, half = max(config.width // 4, 8), config.width // 2
        self.embedding = nn.Embedding(len(config.vocabulary), size)
        nn.init.normal_(self.embedding.weight, std=0.2)
        self.pretrained = nn.Linear(config.word_size, size)
        self.dropout = nn.Dropout(config.dropout)
        # Two one-way LSTMs on padded rows run several times faster than one on a packed batch.
        self.ahead = nn.LSTM(size + 1, half, batch_first=True)
        self.back = nn.LSTM(size + 1, half, batch_first=True)
        self.mix = nn.Linear(2 * half, size)
        self.soundness = nn.Linear(size, 1)

    def _embed(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """(B, T, E + 1); the last entry says whether the word repeats the one before."""
        known = sorted({word for sentence in sentences for word in sentence})
        place = {word: index for index, word in enumerate(known)}
        rows = [torch.tensor([place[word] for word in sentence]) for sentence in sentences]
        places = pad_sequence(rows, batch_first=True).to(self.device)
        ids = torch.tensor(self.vocabulary.encode(known), device=self.device)[places]
        if self.training:
            ids = ids.masked_fill(torch.rand(ids.shape, device=self.device) < 0.1, UNKNOWN)
        vectors = load_word_encoder(self.config.word_model, self.device).encode(known)
        projected = self.pretrained(vectors.to(self.device) * self.config.word_size**0.5)
        embedded = self.embedding(ids) + nn.functional.embedding(places, projected)
        again = nn.functional.pad(places[:, 1:] == places[:, :-1], (1, 0))
        return torch.cat([self.dropout(embedded), again[..., None]], dim=2)

    def forward(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """The logit (B, T) that each place is sound; +inf after a sentence's end."""
        embedded = self._embed(sentences)
        lengths = torch.tensor([len(sentence) for sentence in sentences], device=self.device)[
            :, None
        ]
        steps = torch.arange(embedded.shape[1], device=self.device)
        mirror = ((lengths - 1 - steps) % len(steps))[..., None]
        behind = self.back(embedded.take_along_dim(mirror, dim=1))[0].take_along_dim(mirror, dim=1)
        hidden = self.mix(self.dropout(torch.cat([self.ahead(embedded)[0], behind], dim=2))).relu()
        return self.soundness(hidden)[..., 0].float().masked_fill(steps >= lengths, torch.inf)

    @staticmethod
    def verdict(places: Tensor) -> Tensor:
        """The sentences' logits (B,): a soft minimum over their places (B, T)."""
        return -torch.logsumexp(-places, dim=1)

    @torch.no_grad()
    def rate_words(self, sentences: Sequence[Sequence[str]]) -> list[float]:
        """Sentences of like length share a batch, since padding costs as much as words."""
        known = sorted({word for sentence in sentences for word in sentence})
        load_word_encoder(self.config.word_model, self.device).encode(known)  # all in one pass
        order = sorted(range(len(sentences)), key=lambda place: len(sentences[place]))
        scores: dict[int, float] = {}
        for start in range(0, len(order), 32):
            places = order[start : start + 32]
            verdicts = self.verdict(self([sentences[place] for place in places]))
            scores.update(zip(places, verdicts.sigmoid().tolist(), strict=True))
        return [scores[place] for place in range(len(sentences))]

    def rate(self, sentences: Sequence[str]) -> list[float]:
        """LS of each sentence, from 0 to 1."""
        return self.rate_words([model_words(sentence) or ["."] for sentence in sentences])
