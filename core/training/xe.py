"""Cross-entropy training of a captioner, and the validation that SCST shares."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

from torch import Tensor

from core.datasets.dataset import Item, text_key
from core.decoding.choosers import Greedy
from core.decoding.search import Filters, search
from core.evaluation.cider import CiderD
from core.formats.text import as_paragraph, model_words, repeated_trigrams, words
from core.models.base import Captioner
from core.models.features import Features
from core.models.updown import UpDown, UpDownConfig
from core.models.vocabulary import Vocabulary
from core.settings import Settings
from core.training.corpus import Corpus
from core.training.likelihood import token_log_probs
from core.training.objective import Objective, RunPosition, Validation
from core.training.settings import XeSettings

_BATCH = 16
_MEAN_PHOTOS = 2000  # enough for the means of a SharedSpace


def new_updown(corpus: Corpus, settings: XeSettings) -> UpDown:
    vocabulary = Vocabulary.build(
        (model_words(text) for _, text in corpus.pairs), settings.min_count
    )
    texts = corpus.vectors([text_key(paragraph) for paragraph in corpus.stand_ins])
    example = corpus.features(*corpus.pairs[0], seed=[0])
    config = UpDownConfig(
        encoder=example.encoder,
        feature_size=len(example.overall),
        vocabulary=vocabulary.words,
        width=settings.width,
        dropout=settings.dropout,
        tied=settings.tied,
        centre=example.encoder.startswith("siglip:"),
        bank_size=len(texts),
        rounded=settings.rounded,
    )
    model = UpDown(config)
    if model.space is not None:
        photos = [corpus.cache[item.key] for item in corpus.photos[:_MEAN_PHOTOS]]
        model.space.fit(photos, texts)
    return model


def learn_collocations(model: UpDown, corpus: Corpus, settings: XeSettings) -> None:
    """A model that has them already must learn those of its new text too."""
    if settings.collocations and not model.config.collocations:
        model.add_collocations()
    if model.config.collocations:
        model.collocations.learn(model.tokenize(text) for _, text in corpus.pairs)


def is_weightless(cider: CiderD, references: Sequence[Sequence[Sequence[str]]]) -> bool:
    """Whether every text scores 0. An n-gram that all images share has no weight, so this holds
    for one image, and for several with the same paragraph."""
    return not any(cider.score(text, [i]) for i, own in enumerate(references) for text in own)


class CrossEntropy(Objective):
    model: Captioner

    def __init__(self, model: Captioner, corpus: Corpus, end_weight: float) -> None:
        super().__init__()
        self.model, self.corpus, self._end_weight = model, corpus, end_weight
        self._targets = [self._target(paragraph) for _, paragraph in corpus.pairs]
        self.lengths = [len(target) for target in self._targets]
        self.mean_length = fmean(self.lengths)

    def _target(self, paragraph: str) -> list[int]:
        return [*self.model.tokenize(paragraph), self.model.end][: Settings.max_tokens]

    def _loss(
        self, features: Sequence[Features], targets: Sequence[Sequence[int]], end_weight: float = 1
    ) -> Tensor:
        each = token_log_probs(self.model.score(features, targets), targets)
        weights = [
            end_weight if token == self.model.end else 1 for target in targets for token in target
        ]
        return -(each * each.new_tensor(weights)).sum()

    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        features = [
            self.corpus.features(*self.corpus.pairs[i], position.seed_of(i)) for i in examples
        ]
        targets = [self._targets[i] for i in examples]
        return self._loss(features, targets, self._end_weight) / self.mean_length, {}

    @cached_property
    def _cider(self) -> CiderD:
        """Where the validation paragraphs cannot weigh their n-grams, the training ones help."""

        def references(items: Sequence[Item]) -> list[list[tuple[str, ...]]]:
            return [[words(paragraph) for paragraph in item.paragraphs] for item in items]

        held = references(self.corpus.validation)
        if is_weightless(cider := CiderD(held), held):
            return CiderD(held + references(self.corpus.items))
        return cider

    def validate(self, alpha: float = Settings.alpha) -> Validation | None:
        """The loss per token, and greedy search's CIDEr-D on our own tokens, which needs no Java."""
        items = self.corpus.validation
        if not items:
            return None
        loss, count, captions = 0.0, 0, []
        for start in range(0, len(items), _BATCH):
            batch = items[start : start + _BATCH]
            features = [self.corpus.cache[item.key] for item in batch]
            targets = [self._target(item.paragraphs[0]) for item in batch]
            loss, count = (
                loss + self._loss(features, targets).item(),
                count + sum(map(len, targets)),
            )
            written = search(self.model, features, Greedy(), Filters(alpha))
            captions += [as_paragraph(self.model.text(hypothesis.tokens)) for hypothesis in written]
        figures = {
            "loss": loss / count,
            "CIDEr": 100
            * fmean(self._cider.score(words(text), [i]) for i, text in enumerate(captions)),
            "words": fmean(len(words(text)) for text in captions),
            "repeats": fmean(repeated_trigrams(words(text)) for text in captions),
        }
        samples = [
            {"image": i.id, "photo": i.photo, "caption": c}
            for i, c in zip(items[:4], captions, strict=False)
        ]
        return Validation(-figures["loss"], figures, samples)
