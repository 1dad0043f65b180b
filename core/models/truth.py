"""The truth check: a small network over what a frozen SmolVLM makes of a sentence and its photo.

That model's own yes or no is a poor judge, but its hidden states know more than it says. The
network gives each token the odds of being wrong, and the sentence a calibrated probability.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from core.models.base import Model
from core.models.encoders import ROUNDED
from core.models.features import Features
from core.models.reader import Reader, Reading

QUESTION = 'Answer yes or no.\nVerify the accuracy of this image caption: "{}"'
_NAMED_UNDER = 0.6  # a sentence that is less likely than this has its doubtful words named
_GLUE = frozenset("a an the is are has have and of with to its".split())  # never named
_NEAR = 0.7  # they are those within this many logits of its worst

Verdict = tuple[float, tuple[str, ...]]  # the probability of being true, and the doubtful words


@dataclass(frozen=True)
class TruthConfig:
    base: str
    layers: Sequence[int]  # whose states it reads, counted from 1
    size: int  # D of a `Reading`
    width: int = 32
    dropout: float = 0.0
    question: str = QUESTION

    @property
    def encoder(self) -> str:
        return f"{ROUNDED}:{self.base}"


class TruthCheck(Model):
    kind = "truth"
    config: TruthConfig
    mean: Tensor  # (D,) of the states
    spread: Tensor  # (D,)
    calibration: Tensor  # (2,): slope and offset of the sentences' logits

    def __init__(self, config: TruthConfig) -> None:
        super().__init__(config)
        self.register_buffer("mean", torch.zeros(config.size))
        self.register_buffer("spread", torch.ones(config.size))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))
        self.project = nn.Linear(config.size, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.wrong = nn.Linear(2 * config.width, 1)
        self.verdict = nn.Linear(2 * config.width + 2, 1)

    @cached_property
    def reader(self) -> Reader:
        config = self.config
        return Reader(config.base, config.question, config.layers, self.device)

    def forward(self, reading: Reading) -> tuple[Tensor, Tensor]:
        """Each sentence's raw logit of being true (S,), and each token's of being wrong (S, T)."""
        paths, spans = reading.paths.to(self.device), reading.spans.to(self.device)
        states = ((reading.states.to(self.mean) - self.mean) / self.spread).clamp(-6, 6)
        nodes = self.dropout(functional.gelu(self.project(states)))
        # Indexing would sum a shared token's gradients in an order that varies with the threads.
        hidden = functional.embedding(paths.clamp(min=0), nodes)  # (S, T, W)
        answer = hidden[range(len(paths)), (paths >= 0).sum(1) - 1]
        is_text = spans[..., 1] > spans[..., 0]
        count = is_text.sum(1, keepdim=True).clamp(min=1)
        # A word's fault may show only once the next one is read.
        wrong = self.wrong(torch.cat([hidden, hidden.roll(-1, dims=1)], dim=2))[..., 0].float()
        wrong = wrong.masked_fill(~is_text, -30)
        worst, pooled = (
            wrong.logsumexp(1, keepdim=True),
            (hidden * is_text[..., None]).sum(1) / count,
        )
        logits = self.verdict(torch.cat([pooled, answer, worst, count.log()], dim=1)) - worst
        return logits[:, 0].float(), wrong

    def calibrated(self, logits: Tensor) -> Tensor:
        return (logits * self.calibration[0] + self.calibration[1]).sigmoid()

    @torch.no_grad()
    def rate(self, photos: Sequence[tuple[Features, Sequence[str]]]) -> list[list[Verdict]]:
        """Of each photo's sentences, in one pass."""
        readings = zip(self.reader.read_many(photos), photos, strict=True)
        return [self._verdicts(reading, sentences) for reading, (_, sentences) in readings]

    def _verdicts(self, reading: Reading, sentences: Sequence[str]) -> list[Verdict]:
        logits, wrong = self(reading)
        rows = zip(
            sentences,
            self.calibrated(logits).tolist(),
            reading.spans.tolist(),
            wrong.tolist(),
            strict=True,
        )
        return [
            (truth, doubtful_words(sentence, spans, odds) if truth < _NAMED_UNDER else ())
            for sentence, truth, spans, odds in rows
        ]


def doubtful_words(
    sentence: str, spans: Sequence[Sequence[int]], wrong: Sequence[float]
) -> tuple[str, ...]:
    """The three words at most whose tokens are likeliest wrong, in the sentence's order."""
    odds: dict[str, float] = {}
    for word in re.finditer(r"\w+(?:['’-]\w+)*", sentence):
        own = [
            o
            for (start, end), o in zip(spans, wrong, strict=True)
            if start < word.end() and end > word.start()
        ]
        if own and word[0].lower() not in _GLUE:
            odds[word[0]] = max(*own, odds.get(word[0], own[0]))
    worst = sorted(odds.values(), reverse=True)[:3]
    return tuple(word for word, own in odds.items() if own >= max(worst[0] - _NEAR, worst[-1]))
