"""One step of any selector: the best of some scored sentences, and why each other one lost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from core.selection.results import Relatedness, ScoredSentence, Selection

Rows = dict[int, ScoredSentence]  # by place in the pool

_WEAKNESS = {
    "ls": "it reads worse",
    "ds": "it adds less that is new",
    "lp": "it is short",
    "rs": "it fits the photo less",
    "agreement": "the other samples back it less",
}


def with_rs(row: ScoredSentence, rs: float, weight: float, enough: float = 1) -> ScoredSentence:
    """The score times RS^w, where an RS of `enough` or more counts as 1."""
    return replace(row, rs=rs, score=(row.score or 0) * min(rs / enough, 1) ** weight)


def best_of(
    rows: Rows, relatedness: Relatedness | None, weight: float, floor: float = 0, enough: float = 1
) -> int:
    """The winner's place; ties go to the earlier row. Fills in RS where it could matter.

    RS is at most 1, so a score without it is an upper bound. Rows are looked at from the best
    bound down, until none can pass the leader or reach `floor`.
    """
    ranked = sorted(rows, key=lambda place: -(rows[place].score or 0))
    leader, lead = ranked[0], -1.0
    if relatedness is None or not weight:
        return leader
    for place in ranked:
        bound = rows[place].score or 0
        if bound <= lead or bound < floor:
            break
        rows[place] = with_rs(rows[place], relatedness(rows[place].text), weight, enough)
        if (score := rows[place].score or 0) > lead:
            leader, lead = place, score
    return leader


def why_lost(loser: ScoredSentence, winner: ScoredSentence) -> str:
    """Names the term that cost the loser the greatest share of its score."""
    rival = f"paragraph {winner.candidate + 1}"
    if loser.text == winner.text:
        return f"The same sentence was taken from {rival}."
    gaps = {}
    for term in _WEAKNESS:
        own, best = getattr(loser, term), getattr(winner, term)
        if own is not None and best is not None and own < best:
            is_summed = term in ("ls", "ds") and winner.agreement is None
            gaps[term] = (best - own) / ((winner.ls or 0) + (winner.ds or 0) if is_summed else best)
    if not gaps:
        return f"Lost to {rival}, which came first."
    term = max(gaps, key=gaps.__getitem__)
    own, best = getattr(loser, term), getattr(winner, term)
    digits = next((d for d in (2, 3, 4) if round(own, d) != round(best, d)), 5)
    name = term.upper() if len(term) == 2 else term
    return (
        f"Lost to {rival}: {_WEAKNESS[term]} ({name} {own:.{digits}f} against {best:.{digits}f})."
    )


def award(rows: Rows, winner: int, verdict: str) -> Rows:
    return {
        place: replace(row, selected=True, verdict=verdict)
        if place == winner
        else replace(row, verdict=why_lost(row, rows[winner]))
        for place, row in rows.items()
    }


def conclude(steps: Sequence[Rows], order: Sequence[int], barred: Rows | None = None) -> Selection:
    """`barred` holds the sentences that were kept out of the contest, with the reason."""
    last = {place: row for rows in (*steps, barred or {}) for place, row in rows.items()}
    return Selection(
        chosen=tuple(last[place] for place in order),
        sentences=tuple(last[place] for place in sorted(last)),
        steps=tuple(tuple(step.values()) for step in steps),
    )
