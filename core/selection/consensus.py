"""A paragraph from what the samples agree on.

The other samples stand in for the reference that we do not have. A sentence's agreement is the
number of their n-grams that it would newly match, per word; an n-gram that the paragraph has
already is worth only as much as the samples say it again. Sentences are added by best agreement
times RS^w, until the paragraph is as near to the wanted length as it gets.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from core.formats.text import ngram_counts, repeated_trigrams, stop_words
from core.selection.cohesion import Cohesion
from core.selection.contest import (
    Formula,
    Rows,
    apart,
    award,
    best_of,
    conclude,
    loss,
    quoted,
    weighed,
    with_rs,
)
from core.selection.paper import length_penalty
from core.selection.pool import Pool, Sentence
from core.selection.results import Selection
from core.selection.selectors import register_selector
from core.selection.steering import obstacle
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


def objection(
    sentence: Sentence, nearest: tuple[float, str] | None, said: set[str], settings: Settings
) -> str:
    """Why a sentence can never join this paragraph, if so. `nearest` is a WMD and a chosen text."""
    if settings.ls and sentence.ls is not None and sentence.ls < settings.min_ls:
        ls = apart(sentence.ls, settings.min_ls)[0]
        return f"Left out as broken: LS {ls} is under {settings.min_ls:g}."
    if nearest is not None and nearest[0] < settings.min_distance:
        return (
            f"Said already: its WMD to {quoted(nearest[1])}, "
            f"{apart(nearest[0], settings.min_distance)[0]}, is under {settings.min_distance:g}."
        )
    content = [word for word in sentence.words if word not in stop_words()]
    new, needed = len(set(content) - said), max(MIN_NEWS * len(content), 1)
    if said and new < needed:
        return (
            f"Said already: it has {new} new content word{'s' * (new != 1)}, "
            f"and needs {math.ceil(needed)}."
        )
    if (repeats := repeated_trigrams(sentence.words)) > 1:
        return f"Left out because it repeats itself: {repeats} trigrams, where 1 is allowed."
    return ""


def nearest_chosen(
    pool: Pool, places: Sequence[int], chosen: Sequence[int], settings: Settings
) -> dict[int, tuple[float, str]]:
    """Each place's least WMD to a chosen sentence, and that sentence; empty where DS has no say."""
    if not (chosen and settings.ds):
        return {}
    return {
        place: (float(row.min()), pool.sentences[chosen[row.argmin()]].text)
        for place, row in zip(places, pool.mover.distances(places, chosen), strict=True)
    }


@register_selector(
    "consensus",
    label="Consensus",
    help="The sentences that the other samples back most, up to a length in words.",
    settings=("words", "min_ls", "min_distance"),
    terms=("ls", "ds", "lp", "rs", "agreement"),
    formula="Score = agreement · LP · min(1, 2·RS)^w. LS and DS only keep out what is broken or "
    "said already.",
)
def consensus(pool: Pool, settings: Settings) -> Selection:
    sentences, support, cohesion = (
        pool.sentences,
        _Support(pool.sentences),
        Cohesion(pool.sentences),
    )
    exponents = {"agreement": 1, "lp": 1, "rs": settings.relatedness, **settings.terms}
    formula = Formula((), exponents, {"rs": ENOUGH_RS})
    chosen: list[int] = []
    steps: list[Rows] = []
    barred: Rows = {}
    losses: dict[int, str] = {}  # each sentence's last one
    standing, length = list(range(len(sentences))), 0
    while standing:
        nearest = nearest_chosen(pool, standing, chosen, settings)
        texts = [sentences[place].text for place in chosen]
        said = {word for place in chosen for word in sentences[place].words}
        rows, waiting = {}, []
        for place in standing:
            agreement = support.agreement(place)
            lp = (
                length_penalty(len(sentences[place].words), 1, settings.mml)
                if settings.lp
                else None
            )
            ds = nearest[place][0] if nearest else None
            score = agreement * (1 if lp is None else lp)
            rows[place] = pool.row(place, score, ds=ds, lp=lp, agreement=agreement)
        rows = weighed(rows, pool, settings, chosen)
        for place in standing:
            sentence, size = sentences[place], len(sentences[place].words)
            if not (reason := objection(sentence, nearest.get(place), said, settings)):
                waiting.append(place)
                if not cohesion.can_join(place, chosen):
                    reason = "It points back to something that the paragraph does not name."
                elif chosen and length + size / 2 > settings.words:
                    reason = f"No room: the paragraph has {length} of its {settings.words} words."
                elif not (reason := obstacle(sentence.text, texts, settings)):
                    reason = "Not an opening sentence." * (not chosen and sentence.position > 0)
                reason += losses.get(place, "") if reason else ""
            barred.pop(place, None)
            if reason:
                barred[place] = replace(rows.pop(place), verdict=reason)
        if not rows and not chosen:  # every opening has a flaw: take the best of them all the same
            allowed = [p for p in standing if not obstacle(sentences[p].text, (), settings)]
            openings = [p for p in allowed if sentences[p].position == 0]
            openings = openings or [p for p in allowed if p in waiting and cohesion.can_join(p, ())]
            rows, waiting = {place: barred.pop(place) for place in openings}, standing
        if not rows:
            break
        winner = best_of(rows, pool, formula)
        verdict = (
            "The best score of its step."
            if settings.terms
            else "The other samples back it most."
            if chosen
            else "The opening that the other samples back most."
        )
        steps.append(award(rows, winner, verdict, formula))
        losses |= {p: f" Before that, it lost {loss(rows[p], rows[winner])}." for p in rows}
        chosen.append(winner)
        support.add(winner)
        length += len(sentences[winner].words)
        standing = [place for place in waiting if place != winner]
    # The last pass only finds that nothing more fits, so a sentence keeps the RS that it once got.
    known = {place: row.rs for rows in steps for place, row in rows.items() if row.rs is not None}
    for place in barred.keys() & known.keys():
        barred[place] = with_rs(barred[place], known[place], formula)
    return conclude(steps, cohesion.order(chosen), barred, formula=formula)
