"""A paragraph from what the samples agree on.

The other samples stand in for the reference that we do not have. A sentence's agreement is the
number of their n-grams that it would newly match, per word; an n-gram that the paragraph has
already is worth only as much as the samples say it again. Sentences are added by best agreement
times RS^w, until the paragraph is as near to the wanted length as it gets.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from core.formats.text import ngram_counts, repeated_trigrams, stop_words
from core.selection.cohesion import Cohesion
from core.selection.contest import Rows, award, best_of, conclude, with_rs
from core.selection.paper import length_penalty
from core.selection.results import Pool, Relatedness, ScoredSentence, Selection, Sentence
from core.settings import Settings

Gram = tuple[str, ...]

ORDER_WEIGHTS = (1.0, 0.5, 0.5, 0.5)  # of 1- to 4-grams
FUNCTION_WEIGHT = 0.3  # of an n-gram without a content word
REPEAT_COST = 0.2  # of a trigram that the paragraph has already
MIN_NEWS = 0.4  # share of a sentence's content words that must be new
ENOUGH_RS = 0.5  # likelier true than false; asking no more spares most of RS's slow look-ups


class _Support:
    """How many of the other samples hold an n-gram at least so many times."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self._grams = [ngram_counts(sentence.words) for sentence in sentences]
        self._samples: dict[int, Counter[Gram]] = {}
        for sentence, grams in zip(sentences, self._grams, strict=True):
            self._samples.setdefault(sentence.candidate, Counter()).update(grams)
        self._votes = Counter(
            (gram, nth)
            for counts in self._samples.values()
            for gram, n in counts.items()
            for nth in range(n)
        )
        stops = stop_words()
        self._weights = {
            gram: ORDER_WEIGHTS[len(gram) - 1] * (FUNCTION_WEIGHT if stops.issuperset(gram) else 1)
            for gram, _ in self._votes
        }
        self._sentences, self._said = sentences, Counter[Gram]()

    def agreement(self, place: int) -> float:
        own, gain = self._samples[self._sentences[place].candidate], 0.0
        others = max(len(self._samples) - 1, 1)
        for gram, count in self._grams[place].items():
            for nth in range(self._said[gram], self._said[gram] + count):
                gain += self._weights[gram] * (self._votes[gram, nth] - (own[gram] > nth)) / others
                gain -= REPEAT_COST * (nth > 0 and len(gram) == 3)
        return max(gain, 0) / len(self._sentences[place].words)

    def add(self, place: int) -> None:
        self._said.update(self._grams[place])


def _objection(
    sentence: Sentence, nearest: float | None, said: set[str], settings: Settings
) -> str:
    """Why a sentence can never join this paragraph, if so."""
    if settings.ls and sentence.ls is not None and sentence.ls < settings.min_ls:
        return f"Left out as broken: LS {sentence.ls:.2f} is under {settings.min_ls:g}."
    if nearest is not None and nearest < settings.min_distance:
        return f"Said already: its WMD to a chosen sentence, {nearest:.2f}, is under {settings.min_distance:g}."
    content = [word for word in sentence.words if word not in stop_words()]
    if said and len(set(content) - said) < max(MIN_NEWS * len(content), 1):
        return "Said already: too few of its words are new."
    if repeated_trigrams(sentence.words) > 1:
        return "Left out because it repeats itself."
    return ""


def consensus(pool: Pool, settings: Settings, relatedness: Relatedness | None = None) -> Selection:
    sentences, support, cohesion = (
        pool.sentences,
        _Support(pool.sentences),
        Cohesion(pool.sentences),
    )
    chosen: list[int] = []
    steps: list[Rows] = []
    barred: Rows = {}
    standing, length = list(range(len(sentences))), 0
    while standing:
        nearest: Sequence[float | None] = [None] * len(standing)
        if chosen and settings.ds:
            nearest = pool.mover.distances(standing, chosen).min(1).tolist()
        said = {word for place in chosen for word in sentences[place].words}
        rows, waiting = {}, []
        for place, ds in zip(standing, nearest, strict=True):
            sentence, agreement = sentences[place], support.agreement(place)
            size = len(sentence.words)
            lp = length_penalty(size, 1, settings.mml) if settings.lp else None
            score = agreement * (1 if lp is None else lp)
            row = ScoredSentence(
                sentence.candidate,
                sentence.position,
                sentence.text,
                sentence.ls,
                ds,
                lp,
                None,
                agreement,
                score,
            )
            if not (reason := _objection(sentence, ds, said, settings)):
                waiting.append(place)
                if not cohesion.can_join(place, chosen):
                    reason = "It points back to something that the paragraph does not name."
                elif chosen and length + size / 2 > settings.words:
                    reason = f"No room: the paragraph has {length} of its {settings.words} words."
                elif not chosen and sentence.position:
                    reason = "Not an opening sentence."
            barred.pop(place, None)
            if reason:
                barred[place] = replace(row, verdict=reason)
            else:
                rows[place] = row
        if not rows and not chosen:  # every opening has a flaw: take the best of them all the same
            rows = {p: barred.pop(p) for p in standing if sentences[p].position == 0}
            waiting = standing
        if not rows:
            break
        winner = best_of(rows, relatedness, settings.relatedness, enough=ENOUGH_RS)
        steps.append(
            award(
                rows,
                winner,
                "The other samples back it most."
                if chosen
                else "The opening that the other samples back most.",
            )
        )
        chosen.append(winner)
        support.add(winner)
        length += len(sentences[winner].words)
        standing = [place for place in waiting if place != winner]
    # The last pass only finds that nothing more fits, so a sentence keeps the RS that it once got.
    known = {place: row.rs for rows in steps for place, row in rows.items() if row.rs is not None}
    for place in barred.keys() & known.keys():
        barred[place] = with_rs(barred[place], known[place], settings.relatedness, ENOUGH_RS)
    return conclude(steps, cohesion.order(chosen), barred)
