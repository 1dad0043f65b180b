"""Self-critical sequence training: -(r(sample) - baseline) · log p(sample), with CIDEr-D as r.

A sample is scored under exactly the distribution that drew it: the same features, banned tokens,
penalty, temperature and precision, and no dropout. Any difference is a bias that ruins the model.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from core.decoding.choosers import Greedy, Sampler
from core.decoding.penalty import penalise_sequences
from core.decoding.search import Filters, Hypothesis, search
from core.evaluation.cider import SIGMA, CiderD
from core.formats.text import is_word, tokens
from core.models.base import Captioner
from core.models.features import Features
from core.support.errors import ParacapError, ParacapWarning, SettingError
from core.training.corpus import Corpus
from core.training.likelihood import token_log_probs
from core.training.objective import Objective, RunPosition, Validation
from core.training.settings import ScstSettings
from core.training.xe import CrossEntropy, is_weightless

END = "<end>"


def reward_tokens(text: str, ended: bool = True) -> list[str]:
    """Words, full stops and the end: without the last two, models learn to stop in mid-sentence."""
    return [token for token in tokens(text) if is_word(token) or token == "."] + [END] * ended


def sample_log_probs(
    model: Captioner,
    features: Sequence[Features],
    sequences: Sequence[Sequence[int]],
    filters: Filters,
) -> Tensor:
    """log p (B,) of each sequence as `search` would draw it, with a gradient."""
    scores = penalise_sequences(model.score(features, sequences), sequences, filters.alpha)
    each = token_log_probs(scores / filters.temperature, sequences)
    return torch.stack(
        [part.sum() for part in each.split([len(sequence) for sequence in sequences])]
    )


def advantages(rewards: Tensor, greedy: Tensor | None) -> Tensor:
    """Rewards (B, S) less the greedy paragraph's (B, 1), or less the mean of the other samples'."""
    if greedy is None:
        return rewards - (rewards.sum(1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    return rewards - greedy


class SelfCritical(Objective):
    model: Captioner
    mixed_precision = False

    def __init__(self, model: Captioner, corpus: Corpus, settings: ScstSettings) -> None:
        if settings.baseline == "mean" and settings.samples < 2:
            raise SettingError("the mean baseline needs samples of 2 or more")
        super().__init__()
        self.model, self._corpus, self._settings = model, corpus, settings
        self._xe = CrossEntropy(model, corpus, settings.end_weight)
        self._matched = settings.neighbours > 0 and corpus.can_match
        self._items = corpus.photos if self._matched else corpus.written
        self.lengths = [0] * len(self._items)
        references = [[reward_tokens(p) for p in item.paragraphs] for item in corpus.written]
        if not references:
            raise ParacapError("scst needs training paragraphs that are not model-labelled")
        self._cider = CiderD(references)
        if is_weightless(self._cider, references):
            message = "every reward is 0: CIDEr needs two training photos with different paragraphs"
            warnings.warn(message, ParacapWarning, stacklevel=1)

    def _references(self, example: int) -> list[int]:
        if self._matched:
            return self._corpus.neighbours(example, self._settings.neighbours)
        return [example]

    def _rewards(
        self, written: list[Hypothesis], references: list[list[int]], sigma: float
    ) -> Tensor:
        """(B, copies)"""
        copies = len(written) // len(references)
        texts = [
            reward_tokens(self.model.text(h.tokens), h.tokens[-1] == self.model.end)
            for h in written
        ]
        rewards = [
            self._cider.score(text, references[row // copies], sigma)
            for row, text in enumerate(texts)
        ]
        return torch.tensor(rewards, device=self.model.device).view(-1, copies)

    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        settings, count = self._settings, self._settings.samples
        self.model.eval()
        items = [self._items[i] for i in examples]
        features = [
            self._corpus.features(item, next(iter(item.paragraphs), ""), position.seed_of(i))
            for i, item in zip(examples, items, strict=True)
        ]
        references = [self._references(i) for i in examples]
        sigma = settings.sigma + (SIGMA - settings.sigma) * position.progress

        penalised = Filters(settings.alpha, max_tokens=settings.max_tokens)
        alpha = settings.alpha if settings.baseline == "mean" else 0.0
        filters = replace(penalised, alpha=alpha, temperature=settings.temperature)
        seeds = [position.seed_of(i, 1 + sample) for i in examples for sample in range(count)]
        samples = search(self.model, features, Sampler(seeds, filters.max_tokens), filters, count)
        rewards, greedy = self._rewards(samples, references, sigma), None
        figures = {
            "reward": rewards.mean(1).sum().item(),
            "tokens": len(examples) * fmean(len(s.tokens) for s in samples),
        }
        if settings.baseline == "greedy":
            greedy = self._rewards(
                search(self.model, features, Greedy(), penalised), references, sigma
            )
            figures["baseline"] = greedy.sum().item()

        repeated = [item for item in features for _ in range(count)]
        log_probs = sample_log_probs(
            self.model, repeated, [sample.tokens for sample in samples], filters
        )
        loss = -(advantages(rewards, greedy).flatten() * log_probs).sum() / (
            count * self._xe.mean_length
        )
        if settings.xe_share:
            self.model.train()
            pairs = [
                int(np.random.default_rng(position.seed_of(i)).integers(len(self._xe.lengths)))
                for i in examples
            ]
            loss = (1 - settings.xe_share) * loss + settings.xe_share * self._xe(pairs, position)[0]
        return loss, figures

    def validate(self) -> Validation | None:
        result = self._xe.validate(self._settings.alpha)
        return result and replace(result, merit=result.figures["CIDEr"])
