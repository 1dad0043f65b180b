"""Training the language discriminator on real sentences and damaged copies of them."""

from __future__ import annotations

import random
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from core.datasets.dataset import Item
from core.formats.text import is_word, model_words, sentences, stop_words
from core.models.language import LanguageDiscriminator
from core.support.errors import ParacapError
from core.training.objective import Objective, RunPosition, Validation

Damaged = tuple[list[str], list[int]]  # the words, and the places of the damage


def usable_sentences(items: Sequence[Item]) -> list[list[str]]:
    """People's sentences with two different words or more, so that each can be damaged."""
    texts = (
        s for item in items if not item.labelled_by for p in item.paragraphs for s in sentences(p)
    )
    return [words for words in map(model_words, texts) if len(set(filter(is_word, words))) > 1]


def _places(words: Sequence[str]) -> list[int]:
    return [place for place, word in enumerate(words) if is_word(word)]


def repeat_word(words: Sequence[str], rng: random.Random) -> Damaged:
    place = rng.choice(_places(words))
    return [*words[: place + 1], *words[place:]], [place, place + 1]


def swap_words(words: Sequence[str], rng: random.Random) -> Damaged:
    first = rng.choice(_places(words))
    second = rng.choice([place for place in _places(words) if words[place] != words[first]])
    swapped = list(words)
    swapped[first], swapped[second] = words[second], words[first]
    return swapped, [first, second]


def slip(words: Sequence[str], rng: random.Random) -> Damaged:
    """What captioners do wrong: "has a and a hat", "the grass is green and green"."""
    content = [place for place in _places(words) if words[place] not in stop_words()]
    gaps = [p for p in content if p and words[p - 1] in ("a", "an", "the") and p + 1 not in content]
    if gaps and rng.random() < 0.5:
        place = rng.choice(gaps)
        return [*words[:place], *words[place + 1 :]], [place - 1, place]
    echoes = [(p, q) for p in content for q in content if words[p] != words[q] and abs(p - q) < 5]
    if not echoes:
        return swap_words(words, rng)
    place, other = rng.choice(echoes)
    return [*words[:place], words[other], *words[place + 1 :]], [place]


def hard_accuracy(model: LanguageDiscriminator, good: Sequence[Sequence[str]]) -> dict[str, float]:
    """Per cent right on the sentences and a copy of each with one repeat or one swap, cut at 0.5."""
    rng = random.Random(0)
    bad = [
        (swap_words if index % 2 else repeat_word)(words, rng)[0]
        for index, words in enumerate(good)
    ]
    accepted = 100 * fmean(score >= 0.5 for score in model.rate_words(good))
    caught = 100 * fmean(score < 0.5 for score in model.rate_words(bad))
    return {"accuracy": (accepted + caught) / 2, "accepted": accepted, "caught": caught}


class Discrimination(Objective):
    """Binary cross-entropy on the sentence, and on each word as a far denser signal."""

    model: LanguageDiscriminator

    def __init__(
        self,
        model: LanguageDiscriminator,
        train: list[list[str]],
        held: list[list[str]],
        slips: float,
    ) -> None:
        if not train:
            raise ParacapError("the train split has no sentence of two words or more")
        super().__init__()
        self.model, self._train, self._held, self._slips = model, train, held, slips
        self.lengths = [len(words) for words in train]

    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        rows: list[Damaged] = []
        rest = 1 - self._slips  # a repeat is learnt at once, so swaps get most of it
        for example in examples:
            rng, words = random.Random(str(position.seed_of(example))), self._train[example]
            damage = rng.choices(
                [repeat_word, swap_words, slip], [0.15 * rest, 0.85 * rest, self._slips]
            )[0]
            rows += [(words, []), damage(words, rng)]
        places = self.model([words for words, _ in rows])
        marks = [
            torch.tensor([float(p not in bad) for p in range(len(words))]) for words, bad in rows
        ]
        sound, real = pad_sequence(marks, True, 1).to(places), places.isfinite()
        verdicts, truth = self.model.verdict(places), sound.amin(1)
        loss = binary_cross_entropy_with_logits(verdicts, truth, reduction="sum")
        loss = loss + 0.5 * binary_cross_entropy_with_logits(
            places[real], sound[real], reduction="sum"
        )
        return loss / 2, {"accuracy": 50 * ((verdicts > 0) == truth).sum().item()}

    def validate(self) -> Validation | None:
        if not self._held:
            return None
        figures = hard_accuracy(self.model, self._held)
        return Validation(figures["accuracy"], figures)
