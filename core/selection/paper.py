"""Sentence selection of Kanani et al., equations 5 to 8, with RS as an optional fourth term."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from core.selection.contest import Rows, award, best_of, conclude
from core.selection.results import Pool, Relatedness, ScoredSentence, Selection
from core.settings import Settings


def length_penalty(length: int, median_length: float, mml: float) -> float:
    """Equation 6."""
    return min(1.0, length / max(mml, median_length))


def _rows(pool: Pool, places: Sequence[int], chosen: Sequence[int], settings: Settings) -> Rows:
    """Equation 7 for the first sentence, and 5, 6 and 8 for a later one."""
    middle = median(len(pool.sentences[place].words) for place in places)
    apart: list[float | None] = [None] * len(places)
    if chosen and settings.ds:
        distances = pool.mover.distances(places, chosen)
        apart = (distances.mean(1) if settings.ds_mode == "mean" else distances.min(1)).tolist()
    rows = {}
    for place, ds in zip(places, apart, strict=True):
        sentence = pool.sentences[place]
        ls = sentence.ls if settings.ls else None
        lp = (
            length_penalty(len(sentence.words), middle, settings.mml)
            if chosen and settings.lp
            else None
        )
        score = ((ls or 0) + (ds or 0)) * (1 if lp is None else lp)
        if not chosen and ls is None:
            score = 1  # a tie, which the first sample wins unless RS decides
        rows[place] = ScoredSentence(
            sentence.candidate, sentence.position, sentence.text, ls, ds, lp, score=score
        )
    return rows


def select(pool: Pool, settings: Settings, relatedness: Relatedness | None = None) -> Selection:
    """One step for each position. With the pool `all`, every remaining sentence competes in each."""
    chosen: list[int] = []
    steps: list[Rows] = []
    for position in range(1 + max((s.position for s in pool.sentences), default=-1)):
        everyone = settings.pool == "all" and bool(chosen)
        places = [
            place
            for place, sentence in enumerate(pool.sentences)
            if (place not in chosen if everyone else sentence.position == position)
        ]
        rows = _rows(pool, places, chosen, settings)
        floor = settings.threshold if chosen else 0
        winner = best_of(rows, relatedness, settings.relatedness, floor)
        if (rows[winner].score or 0) >= floor:
            steps.append(
                award(
                    rows,
                    winner,
                    "The best score of its step." if chosen else "The best opening sentence.",
                )
            )
            chosen.append(winner)
            continue
        verdict = "Its score, {:.2f}, is under the threshold of {:g}, like all of this step."
        steps.append(
            {p: replace(row, verdict=verdict.format(row.score, floor)) for p, row in rows.items()}
        )
        if everyone:
            break
    return conclude(steps, chosen)
