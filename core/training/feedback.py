"""Training a vision-language captioner towards what it can really see.

Besides the data set's paragraphs, it learns paragraphs in its own voice: its sentences that were
labelled true, and the corrections of its false ones. At the token where a correction parts from
the mistake, it also learns to prefer the one to the other. Those scores are computed anyway, so
the preference costs nothing. All of a photo's paragraphs are read behind one prompt.
"""

from __future__ import annotations

import random
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from core.datasets.cache import FeatureCache
from core.datasets.dataset import Dataset
from core.formats.labels import Label
from core.formats.text import stop_words, words
from core.models.checkpoint import load_model
from core.models.vlm import Vlm, VlmConfig
from core.settings import Settings
from core.support.errors import ParacapWarning
from core.support.progress import Progress
from core.training.labelled import Labelled, labelled_drawings, labelled_photos, labels_by_item
from core.training.likelihood import token_log_probs
from core.training.objective import Objective, RunPosition, Validation
from core.training.settings import FeedbackSettings

PROMPT = "Describe this image in short, simple sentences."
DEFAULTS: dict[str, dict[str, Any]] = {
    "all": {
        "method": "checked",
        "candidates": 8,
        "temperature": 0.7,
        "max_tokens": 56,
        "language": "language-brief",
    }
}
SENTENCES = 4  # in a paragraph of its own; one with fewer does not teach it to stop
MAX_WORDS = 14  # a longer sentence makes too many claims to be often true
_TOKENS = 128  # about what a photo's paragraphs hold; the scale of the loss
# Small models guess at sides, and talk about the picture in place of what it shows.
_UNWANTED = re.compile(
    r"\b(left|right|corner|center|image|picture|we|i|there|appears?|seems?|he|she|it|they)\b",
    re.IGNORECASE,
)


@dataclass
class Target:
    tokens: list[int] = field(default_factory=list)
    mistakes: dict[int, int] = field(default_factory=dict)  # the token that was written, by place


def _true_text(label: Label) -> str:
    return label.sentence if label.is_true else label.correction


def own_paragraphs(labels: Sequence[Label], count: int, rng: random.Random) -> list[list[Label]]:
    """Up to `count` paragraphs of true or corrected sentences, each of which adds something."""
    usable = [
        label
        for label in labels
        if 0 < len(words(text := _true_text(label))) <= MAX_WORDS and not _UNWANTED.search(text)
    ]
    rng.shuffle(usable)
    later, paragraphs = [label for label in usable if not label.opens], []
    for opening in [label for label in usable if label.opens][:count]:
        paragraph, said = [opening], set(words(_true_text(opening)))
        for label in list(later):
            content = set(words(_true_text(label))) - stop_words()
            if len(paragraph) < SENTENCES and 2 * len(content - said) > len(content):
                paragraph.append(label)
                later.remove(label)
                said |= content
        paragraphs.append(paragraph)
    return paragraphs


class Feedback(Objective):
    model: Vlm

    def __init__(
        self,
        model: Vlm,
        cache: FeatureCache,
        train: Sequence[Labelled],
        held: Sequence[Labelled],
        settings: FeedbackSettings,
    ) -> None:
        super().__init__()
        self.model, self._cache, self._settings = model, cache, settings
        self._train, self._held = train, held
        self.lengths = [0] * len(train)

    def _written(self, paragraph: str) -> Target:
        return Target([*self.model.tokenize(paragraph), self.model.end][: Settings.max_tokens])

    def _own(self, paragraph: Sequence[Label]) -> Target:
        target = Target()
        for label in paragraph:
            right, written = (
                self.model.tokenize(_true_text(label)),
                self.model.tokenize(label.sentence),
            )
            for place, (one, other) in enumerate(
                zip(right, written, strict=False), len(target.tokens)
            ):
                if one != other:
                    target.mistakes[place] = other
                    break
            target.tokens += right
        if len(paragraph) == SENTENCES:
            target.tokens.append(self.model.end)
        return target

    def _losses(self, photo: Labelled, targets: Sequence[Target]) -> tuple[Tensor, Tensor]:
        """The cross-entropy of each token (N,), and each mistake's lead over its correction (M,)."""
        sequences = [target.tokens for target in targets]
        scores = self.model.score_together(self._cache[photo.key], sequences)
        starts = accumulate(map(len, sequences), initial=0)
        pairs = [
            (start + place, wrong, target.tokens[place])
            for start, target in zip(starts, targets, strict=False)
            for place, wrong in target.mistakes.items()
        ]
        rows, wrong, right = ([pair[part] for pair in pairs] for part in range(3))
        leads = scores[rows, wrong].float() - scores[rows, right].float()
        return -token_log_probs(scores, sequences), leads[leads.isfinite()]

    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        settings, losses = self._settings, []
        for example in examples:
            photo, rng = self._train[example], random.Random(str(position.seed_of(example)))
            targets = [self._own(own) for own in own_paragraphs(photo.labels, settings.own, rng)]
            count = min(max(settings.paragraphs - len(targets), not targets), len(photo.paragraphs))
            targets += map(self._written, rng.sample(photo.paragraphs, count))
            each, leads = self._losses(photo, targets)
            losses.append((each.sum() + settings.preference * softplus(leads).sum()) / _TOKENS)
        return sum(losses[1:], losses[0]), {}

    def validate(self) -> Validation | None:
        """The loss per token of the held-out photos' first paragraphs."""
        if not self._held:
            return None
        each = [
            self._losses(photo, [self._written(photo.paragraphs[0])])[0] for photo in self._held
        ]
        loss = float(sum(one.sum() for one in each)) / sum(map(len, each))
        return Validation(-loss, {"loss": loss})


def feedback(
    settings: FeedbackSettings,
    dataset: Dataset,
    init: str | None,
    device: torch.device,
    progress: Progress,
) -> Feedback:
    labels = labels_by_item(settings.labels, dataset)
    if init:
        model = load_model(init, Vlm, device)
    else:
        model = Vlm(VlmConfig(settings.base, PROMPT, settings.rank, rounded=True)).to(device)
        model.defaults = DEFAULTS
    model.round_base()
    train, held = dataset.photos("train"), dataset.photos("val")[: settings.validation_images]
    cache = dataset.encode_photos([*train, *held], model.encoder, device, progress)
    if settings.own and not any(
        own_paragraphs(own, 1, random.Random(0)) for own in labels.values()
    ):
        warnings.warn(
            f"{settings.labels}: no true or corrected opening of {MAX_WORDS} words or fewer, "
            "so only the data set's paragraphs are learnt",
            ParacapWarning,
            stacklevel=2,
        )
    drawn = labelled_drawings(settings.drawings, dataset, model.encoder, device, progress)
    return Feedback(
        model,
        cache,
        labelled_photos(train, labels) + drawn,
        labelled_photos(held, labels),
        settings,
    )
