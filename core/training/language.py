"""Training the language discriminator on real sentences and damaged copies of them."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from core.datasets.dataset import INDEX, Dataset, Item
from core.formats.collections import read_source
from core.formats.splits import seeded_splits
from core.formats.text import is_word, model_words, sentences, stop_words
from core.models.checkpoint import load_model
from core.models.language import LanguageConfig, LanguageDiscriminator
from core.models.spelling import in_dictionary, masked_words
from core.models.vocabulary import Vocabulary
from core.models.word_encoder import load_word_encoder
from core.support.errors import ParacapError
from core.training.drawings import draw
from core.training.faults import Damaged, Faults
from core.training.objective import Objective, RunPosition, Validation
from core.training.settings import LanguageSettings

Spoiler = Callable[[list[str], random.Random], Damaged]

_JARGON = 12  # uses after which a word that no dictionary has is taken for real, not for a typo


def read_texts(data: Path, more: str = "") -> Dataset:
    """A prepared data set, or the text alone of anything that `prepare` reads."""
    if (data / INDEX).is_file():
        dataset = Dataset.open(data)
    else:
        entries = read_source(data).entries
        has_splits = any(entry.split in ("val", "test") for entry in entries)
        drawn = {} if has_splits else seeded_splits([entry.id for entry in entries], 0)
        items = [Item(e.id, e.split or drawn.get(e.id, "train"), e.paragraphs) for e in entries]
        dataset = Dataset(data, "", items)
    added = read_texts(Path(more)).split("train") if more else []
    return replace(dataset, items=[*dataset.items, *added])


def _texts(items: Sequence[Item]) -> list[str]:
    return [
        s for item in items if not item.labelled_by for p in item.paragraphs for s in sentences(p)
    ]


def _usable(texts: Sequence[str], read: Callable[[str], list[str]]) -> list[list[str]]:
    return [words for words in map(read, texts) if len(set(filter(is_word, words))) > 1]


def usable_sentences(items: Sequence[Item]) -> list[list[str]]:
    """The data's own sentences with two different words or more, so that each can be damaged."""
    return _usable(_texts(items), model_words)


def _well_spelt(texts: Sequence[str]) -> list[list[str]]:
    """Each sentence once, without those that hold a typo."""
    found = _usable(list(dict.fromkeys(texts)), masked_words)
    counts = Counter(word for words in found for word in words)
    return [w for w in found if all(counts[word] >= _JARGON or in_dictionary(word) for word in w)]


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


def _repeat_swap_or_slip(slips: float, words: list[str], rng: random.Random) -> Damaged:
    rest = 1 - slips  # a repeat is learnt at once, so swaps get most of it
    damage = rng.choices([repeat_word, swap_words, slip], [0.15 * rest, 0.85 * rest, slips])[0]
    return damage(words, rng)


def hard_accuracy(
    model: LanguageDiscriminator, good: Sequence[list[str]], spoil: Spoiler | None = None
) -> dict[str, float]:
    """Per cent right on the sentences and a damaged copy of each, cut at 0.5.

    Without `spoil`, the damage is the paper's: one repeat or one swap.
    """
    rng = random.Random(0)
    bad = [
        (spoil or (swap_words if index % 2 else repeat_word))(words, rng)[0]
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
        self.model, self._train, self._held = model, train, held
        self._spoil: Spoiler = (
            Faults(train).spoil if model.config.english else partial(_repeat_swap_or_slip, slips)
        )
        self._copies = 2 if model.config.english else 1
        self.lengths = [len(words) for words in train]

    def forward(
        self, examples: Sequence[int], position: RunPosition
    ) -> tuple[Tensor, dict[str, float]]:
        rows: list[Damaged] = []
        for example in examples:
            rng, words = random.Random(str(position.seed_of(example))), self._train[example]
            rows += [(words, []), *(self._spoil(words, rng) for _ in range(self._copies))]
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
        right, each = ((verdicts > 0) == truth).sum().item(), 1 + self._copies
        return loss / each, {"accuracy": 100 * right / each}

    def validate(self) -> Validation | None:
        if not self._held:
            return None
        figures = hard_accuracy(
            self.model, self._held, self._spoil if self.model.config.english else None
        )
        return Validation(figures["accuracy"], figures)


def discrimination(
    settings: LanguageSettings, dataset: Dataset, init: str | None, device: torch.device
) -> Discrimination:
    model = load_model(init, LanguageDiscriminator, device) if init else None
    english = model.config.english if model else settings.architecture == "english"
    train, held = (_texts(dataset.split(split)) for split in ("train", "val"))
    for drawing in map(draw, range(settings.drawings)):  # a false sentence is English too
        train += [*drawing.sentences, *(false.sentence for false in drawing.false)]
    sound = _well_spelt(train) if english else _usable(train, model_words)
    encoder = load_word_encoder(model.config.word_model if model else settings.word_model, device)
    if english:
        encoder.encode(sorted({word for words in sound for word in words}))  # all in one pass
    model = model or LanguageDiscriminator(
        LanguageConfig(
            Vocabulary.build(sound, min_count=3).words,
            settings.word_model,
            encoder.size,
            settings.width,
            settings.dropout,
            english,
            settings.leniency,
        )
    )
    read = masked_words if english else model_words
    return Discrimination(model.to(device), sound, _usable(held, read), settings.slips)
