"""Sentence selection of Kanani et al., equations 5 to 8, with RS as an optional fourth term."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from core.selection.contest import Formula, Rows, apart, award, best_of, conclude, weighed
from core.selection.pool import Pool
from core.selection.results import Selection
from core.selection.selectors import register_selector
from core.selection.steering import obstacle
from core.settings import Settings


def length_penalty(length: int, median_length: float, mml: float) -> float:
    """Equation 6."""
    return min(1.0, length / max(mml, median_length))


def _rows(pool: Pool, places: Sequence[int], chosen: Sequence[int], settings: Settings) -> Rows:
    """Equation 7 for the first sentence, and 5, 6 and 8 for a later one."""
    middle = median(len(pool.sentences[place].words) for place in places)
    away: list[float | None] = [None] * len(places)
    if chosen and settings.ds:
        distances = pool.mover.distances(places, chosen)
        away = (distances.mean(1) if settings.ds_mode == "mean" else distances.min(1)).tolist()
    rows = {}
    for place, ds in zip(places, away, strict=True):
        sentence = pool.sentences[place]
        ls = sentence.ls if settings.ls else None
        lp = (
            length_penalty(len(sentence.words), middle, settings.mml)
            if chosen and settings.lp
            else None
        )
        score = ((ls or 0) + (ds or 0)) * (1 if lp is None else lp)
        if not chosen and ls is None:
            score = 1  # a tie, which the first sample wins unless another term decides
        rows[place] = pool.row(place, score, ls=ls, ds=ds, lp=lp)
    return weighed(rows, pool, settings, chosen)


def _out_of_reach(later: Sequence[Rows], settings: Settings) -> list[str]:
    """The threshold is meant for LS + DS, so a changed score may never reach it."""
    causes = [f"{term.upper()} off" for term in ("ls", "ds") if not getattr(settings, term)]
    causes += [f"the term {term}" for term, exponent in settings.terms.items() if exponent]
    best = max((row.score or 0 for rows in later for row in rows.values()), default=None)
    if not causes or best is None:
        return []
    return [
        f"only the opening was kept: with {' and '.join(causes)}, the threshold of "
        f"{settings.threshold:g} is out of reach (the best score is {best:.2g}); lower it"
    ]


@register_selector(
    "select",
    label="Selection",
    help="The second paper's: the best sentence of each position, if it reaches the threshold.",
    settings=("threshold", "ds_mode", "pool"),
    terms=("ls", "ds", "lp", "rs"),
    formula="Score = (LS + DS) · LP · RS^w: how well it reads, how much it adds, whether it is "
    "long enough, and how well it fits the photo.",
)
def select(pool: Pool, settings: Settings) -> Selection:
    """One step for each position. With the pool `all`, every remaining sentence competes in each."""
    formula = Formula(("ls", "ds"), {"lp": 1, "rs": settings.relatedness, **settings.terms})
    chosen: list[int] = []
    steps: list[Rows] = []
    barred: Rows = {}
    for position in range(1 + max((s.position for s in pool.sentences), default=-1)):
        everyone = settings.pool == "all" and bool(chosen)
        places = [
            place
            for place, sentence in enumerate(pool.sentences)
            if (place not in chosen if everyone else sentence.position == position)
        ]
        rows = _rows(pool, places, chosen, settings)
        said = [pool.sentences[place].text for place in chosen]
        for place in places:
            if reason := obstacle(rows[place].text, said, settings):
                barred[place] = replace(rows.pop(place), verdict=reason)
        if not rows:
            continue
        floor = settings.threshold if chosen else 0
        winner = best_of(rows, pool, formula, floor)
        if (rows[winner].score or 0) >= floor:
            verdict = "The best score of its step." if chosen else "The best opening sentence."
            steps.append(award(rows, winner, verdict, formula))
            chosen.append(winner)
            continue
        verdict = "Its score, {}, is under the threshold of {:g}, like all of this step."
        steps.append(
            {
                place: replace(row, verdict=verdict.format(apart(row.score or 0, floor)[0], floor))
                for place, row in rows.items()
            }
        )
        if everyone:
            break
    warnings = _out_of_reach(steps[1:], settings) if len(chosen) == 1 else []
    return conclude(steps, chosen, barred, warnings, formula, settings.threshold)
