"""Calibrating the relatedness scorer on true sentences, their false twins, and other photos'."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from core.datasets.dataset import Dataset, text_key
from core.formats.text import sentences
from core.models.relatedness import RelatednessConfig, RelatednessScorer
from core.support.errors import ParacapError
from core.support.progress import Progress, silent
from core.training.objective import Objective, RunPosition, Validation
from core.training.twins import KINDS, TwinMaker

_BANK = 512


@dataclass(frozen=True)
class Trials:
    evidence: Tensor  # (N, 3, E): a true sentence, its twin, and the sentence beside another photo
    kinds: list[str]


def new_scorer(dataset: Dataset) -> RelatednessScorer:
    items = (dataset.photos("train") + dataset.split("unlabelled"))[:_BANK]
    if not items:
        raise ParacapError(f"{dataset.folder}: the train split has no photos")
    bank = normalize(torch.stack([dataset.cache()[item.key].overall for item in items]).float())
    scorer = RelatednessScorer(RelatednessConfig(dataset.encoder, bank.shape[1], len(bank)))
    scorer.bank.copy_(bank)
    return scorer


def make_trials(
    scorer: RelatednessScorer,
    dataset: Dataset,
    split: str,
    per_photo: int,
    progress: Progress = silent,
) -> Trials | None:
    """None if no sentence of the split has a word to alter."""
    maker = TwinMaker(paragraph for item in dataset.split("train") for paragraph in item.paragraphs)
    items, cases = [item for item in dataset.photos(split) if not item.labelled_by], []
    for index, item in enumerate(items):
        rng, paragraph = random.Random(item.id), " ".join(item.paragraphs)
        twins = [
            twin for text in sentences(paragraph) if (twin := maker.twin(text, paragraph, rng))
        ]
        rng.shuffle(twins)
        cases += [(item, items[index - 1], twin) for twin in twins[:per_photo]]
    if scorer.config.encoder != dataset.encoder:
        raise ParacapError(
            f"this scorer reads features of {scorer.config.encoder}, not of {dataset.encoder}"
        )
    cache = dataset.encode_texts(
        [t for *_, twin in cases for t in (twin.true, twin.false)], scorer.device, progress
    )
    rows = []
    for item, other, twin in cases:
        texts = torch.stack([cache[text_key(text)].overall for text in (twin.true, twin.false)])
        rows.append(
            torch.cat(
                [
                    scorer.evidence(cache[item.key], texts),
                    scorer.evidence(cache[other.key], texts[:1]),
                ]
            )
        )
    return Trials(torch.stack(rows), [twin.kind for *_, twin in cases]) if rows else None


@torch.no_grad()
def preferences(scorer: RelatednessScorer, trials: Trials) -> dict[str, float]:
    """How often, in per cent, the true sentence beats its twin, and its photo beats another."""
    true, false, elsewhere = scorer(trials.evidence).T
    wins = (true > false).tolist()
    by_kind = {
        kind: [w for w, k in zip(wins, trials.kinds, strict=True) if k == kind] for kind in KINDS
    }
    groups = {"twins": wins, **by_kind, "other photo": (true > elsewhere).tolist()}
    return {name: 100 * fmean(results) for name, results in groups.items() if results}


class Calibration(Objective):
    model: RelatednessScorer
    mixed_precision = False

    def __init__(self, model: RelatednessScorer, train: Trials | None, held: Trials | None) -> None:
        if train is None:
            raise ParacapError(
                "no training sentence names a colour, count or object that can be altered"
            )
        super().__init__()
        self.model, self._train, self._held = model, train, held
        self.lengths = [0] * len(train.kinds)

    def _loss(self, evidence: Tensor) -> Tensor:
        """True and false weigh the same, so 0.5 is even odds. Twins, the hard case, weigh most."""
        logits = self.model(evidence)
        truth, weights = logits.new_tensor([1, 0, 0]), logits.new_tensor([0.5, 0.4, 0.1])
        return binary_cross_entropy_with_logits(
            logits, truth.expand_as(logits), weights, reduction="sum"
        )

    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        return self._loss(self._train.evidence[list(examples)]), {}

    def validate(self) -> Validation | None:
        if self._held is None:
            return None
        loss = self._loss(self._held.evidence).item() / len(self._held.kinds)
        return Validation(-loss, {"loss": loss} | preferences(self.model, self._held))
