"""The language discriminator behind LS: a BiLSTM with one sigmoid output.

Each word enters as a learned embedding plus its MiniLM vector, so that a word which the training
text lacks still reads as a noun or an adjective. The sentence's logit is that of its worst place.
With `english`, each word also brings the cues of `spelling`, and quoted text is not read.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from core.formats.text import model_words
from core.models import hub, spelling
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
    english: bool = False
    leniency: float = 0.0  # added to the logit of a sentence that is rated


class LanguageDiscriminator(Model):
    kind = "language"
    config: LanguageConfig

    def __init__(self, config: LanguageConfig) -> None:
        super().__init__(config)
        self.vocabulary = Vocabulary(config.vocabulary)
        size, half = max(config.width // (2 if config.english else 4), 8), config.width // 2
        self.embedding = nn.Embedding(len(config.vocabulary), size)
        nn.init.normal_(self.embedding.weight, std=0.2)
        self.pretrained = nn.Linear(config.word_size, size)
        self.dropout = nn.Dropout(config.dropout)
        # Two one-way LSTMs on padded rows run several times faster than one on a packed batch.
        inputs = size + 1 + spelling.CUES * config.english
        self.ahead = nn.LSTM(inputs, half, batch_first=True)
        self.back = nn.LSTM(inputs, half, batch_first=True)
        self.mix = nn.Linear(2 * half, size)
        # Three words side by side: an LSTM is slow to learn that neighbours must agree.
        self.window = nn.Linear(3 * inputs, size) if config.english else None
        self.soundness = nn.Linear(size, 1)

    def _is_real(self, word: str) -> bool:
        return self.vocabulary.encode([word]) != [UNKNOWN] or spelling.in_dictionary(word)

    def _vectors(self, words: Sequence[str]) -> Tensor:
        """(N, D); with `english`, all words that do not exist share one vector."""
        if self.config.english:
            words = [word if self._is_real(word) else "?" for word in words]
        return load_word_encoder(self.config.word_model, self.device).encode(words).to(self.device)

    def _embed(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """(B, T, E + 1 + cues); entry E says whether the word repeats the one before."""
        known = sorted({word for sentence in sentences for word in sentence})
        place = {word: index for index, word in enumerate(known)}
        rows = [torch.tensor([place[word] for word in sentence]) for sentence in sentences]
        places = pad_sequence(rows, batch_first=True).to(self.device)
        ids = torch.tensor(self.vocabulary.encode(known), device=self.device)[places]
        if self.training:
            ids = ids.masked_fill(torch.rand(ids.shape, device=self.device) < 0.1, UNKNOWN)
        projected = self.pretrained(self._vectors(known) * self.config.word_size**0.5)
        embedded = self.embedding(ids) + nn.functional.embedding(places, projected)
        again = nn.functional.pad(places[:, 1:] == places[:, :-1], (1, 0))
        parts = [self.dropout(embedded), again[..., None]]
        if self.config.english:
            real = set(filter(self._is_real, known))
            cues = [torch.tensor(spelling.cues(sentence, real)) for sentence in sentences]
            parts.append(2.0 * pad_sequence(cues, batch_first=True).to(self.device))
        return torch.cat(parts, dim=2)

    def forward(self, sentences: Sequence[Sequence[str]]) -> Tensor:
        """The logit (B, T) that each place is sound; +inf after a sentence's end."""
        embedded = self._embed(sentences)
        lengths = torch.tensor([len(sentence) for sentence in sentences], device=self.device)[
            :, None
        ]
        steps = torch.arange(embedded.shape[1], device=self.device)
        mirror = ((lengths - 1 - steps) % len(steps))[..., None]
        # Under autocast, cuDNN would run these in float16, which needs a gradient scaler.
        with torch.autocast(self.device.type, enabled=False):
            ahead = self.ahead(embedded.float())[0]
            behind = self.back(embedded.float().take_along_dim(mirror, dim=1))[0]
        behind = behind.take_along_dim(mirror, dim=1)
        hidden = self.mix(self.dropout(torch.cat([ahead, behind], dim=2)))
        if self.window:
            padded = nn.functional.pad(embedded * (steps < lengths)[..., None], (0, 0, 1, 1))
            hidden = hidden + self.window(padded.unfold(1, 3, 1).flatten(2))
        return (
            self.soundness(hidden.relu())[..., 0].float().masked_fill(steps >= lengths, torch.inf)
        )

    @staticmethod
    def verdict(places: Tensor) -> Tensor:
        """The sentences' logits (B,): a soft minimum over their places (B, T)."""
        return -torch.logsumexp(-places, dim=1)

    @torch.no_grad()
    def rate_words(self, sentences: Sequence[Sequence[str]]) -> list[float]:
        """Sentences of like length share a batch, since padding costs as much as words."""
        known = sorted({word for sentence in sentences for word in sentence})
        self._vectors(known)  # all in one pass
        order = sorted(range(len(sentences)), key=lambda place: len(sentences[place]))
        scores: dict[int, float] = {}
        for start in range(0, len(order), 32):
            places = order[start : start + 32]
            verdicts = self.verdict(self([sentences[place] for place in places]))
            verdicts += self.config.leniency
            scores.update(zip(places, verdicts.sigmoid().tolist(), strict=True))
        return [scores[place] for place in range(len(sentences))]

    def rate(self, sentences: Sequence[str]) -> list[float]:
        """LS of each sentence, from 0 to 1."""
        read = spelling.masked_words if self.config.english else model_words
        return self.rate_words([read(sentence) or ["."] for sentence in sentences])
