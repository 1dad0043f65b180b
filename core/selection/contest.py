"""One step of any selector: the best of some scored sentences, and why each other one lost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from core.selection.pool import Pool
from core.selection.results import ScoredSentence, Selection
from core.selection.terms import TERMS
from core.settings import Settings
from core.support.errors import ParacapError

Rows = dict[int, ScoredSentence]  # by place in the pool


@dataclass(frozen=True)
class Formula:
    """The terms in a selector's score, which alone can explain a loss: a sum, times some powers."""

    summed: tuple[str, ...] = ()
    exponents: Mapping[str, float] = field(default_factory=dict)
    enough: Mapping[str, float] = field(
        default_factory=dict
    )  # from this value up, a term counts as 1

    def factor(self, term: str, value: float) -> float:
        share = min(value / self.enough[term], 1) if term in self.enough else value
        return float(share ** self.exponents[term])

    def written(self, rows: Sequence[ScoredSentence]) -> str:
        """The score of these rows, such as "(LS + DS) · LP": only the terms that had a say in it."""
        known = {term for row in rows for term in row.terms}
        summed = [TERMS[term].label for term in self.summed if term in known]
        factors = []
        for term, exponent in self.exponents.items():
            if exponent and term in known:
                base = TERMS[term].label
                base = f"min(1, {base} / {self.enough[term]:g})" if term in self.enough else base
                factors.append(base if exponent == 1 else f"{base}^{exponent:g}")
        total = " + ".join(summed)
        total = f"({total})" if len(summed) > 1 and factors else total
        return " · ".join(filter(None, [total, *factors])) or "the same for all"

    def gaps(self, loser: ScoredSentence, winner: ScoredSentence) -> dict[str, float]:
        """The share of the winner's score that each of its weaker terms costs the loser."""
        total, gaps = sum(winner.terms.get(term, 0) for term in self.summed), {}
        for term in (*self.summed, *self.exponents):
            if term in loser.terms and term in winner.terms:
                own, best, whole = loser.terms[term], winner.terms[term], total
                if term not in self.summed:
                    own, best = self.factor(term, own), self.factor(term, best)
                    whole = best
                if own < best:
                    gaps[term] = (best - own) / whole
        return gaps


def weighed(rows: Rows, pool: Pool, settings: Settings, chosen: Sequence[int] = ()) -> Rows:
    """The rows with each term of `settings.terms`, multiplied into the score."""
    said = [pool.sentences[place].text for place in chosen]
    for term, exponent in settings.terms.items():
        ratings = pool.ratings(term, chosen=said)
        try:
            rows = {
                place: replace(
                    row.with_terms(**{term: ratings[place]}),
                    score=row.score and row.score * ratings[place].value ** exponent,
                )
                for place, row in rows.items()
            }
        except OverflowError:
            raise ParacapError(
                f"the term {term} is too large for an exponent of {exponent:g}"
            ) from None
    return rows


def with_rs(row: ScoredSentence, rs: float, formula: Formula) -> ScoredSentence:
    return replace(row.with_terms(rs=rs), score=(row.score or 0) * formula.factor("rs", rs))


def best_of(rows: Rows, pool: Pool, formula: Formula, floor: float = 0) -> int:
    """The winner's place; ties go to the earlier row. Fills in RS where it could matter.

    RS is at most 1, so a score without it is an upper bound. Rows are looked at from the best
    bound down, until none can pass the leader or reach `floor`.
    """
    ranked = sorted(rows, key=lambda place: -(rows[place].score or 0))
    leader, lead = ranked[0], -1.0
    if not formula.exponents.get("rs"):
        return leader
    for place in ranked:
        bound = rows[place].score or 0
        if bound <= lead or bound < floor:
            break
        rows[place] = with_rs(rows[place], pool.rate("rs", [rows[place].text])[0], formula)
        if (score := rows[place].score or 0) > lead:
            leader, lead = place, score
    return leader


def apart(first: float, second: float) -> tuple[str, str]:
    """Both numbers, with as many digits as it takes to tell them apart."""
    digits = next((d for d in range(2, 9) if round(first, d) != round(second, d)), 2)
    return f"{first:.{digits}f}", f"{second:.{digits}f}"


def quoted(text: str) -> str:
    return f"“{text}”" if len(text) <= 200 else f"“{text[:199]}…”"


def loss(loser: ScoredSentence, winner: ScoredSentence) -> str:
    """The rival and both scores."""
    own, best = apart(loser.score or 0, winner.score or 0)
    bound = "at most " * ("rs" in winner.terms and "rs" not in loser.terms)
    return (
        f"to {quoted(winner.text)} from paragraph {winner.candidate + 1}, "
        f"with a score of {bound}{own} against {best}"
    )


def why_lost(loser: ScoredSentence, winner: ScoredSentence, formula: Formula) -> str:
    """Names the term that cost the loser the greatest share of its score."""
    if loser.text == winner.text:
        return f"The same sentence was taken from paragraph {winner.candidate + 1}."
    gaps = formula.gaps(loser, winner)
    if not gaps or loser.score == winner.score:
        return f"Lost {loss(loser, winner)}" + (
            ": a tie goes to the first." if loser.score == winner.score else "."
        )
    term = TERMS[max(gaps, key=gaps.__getitem__)]
    own, best = apart(loser.terms[term.name], winner.terms[term.name])
    weakness = term.weakness or "it rates lower"
    return f"Lost {loss(loser, winner)}: {weakness} ({term.label} {own} against {best})."


def award(rows: Rows, winner: int, verdict: str, formula: Formula) -> Rows:
    return {
        place: replace(row, selected=True, verdict=verdict)
        if place == winner
        else replace(row, verdict=why_lost(row, rows[winner], formula))
        for place, row in rows.items()
    }


def conclude(
    steps: Sequence[Rows],
    order: Sequence[int],
    barred: Rows | None = None,
    warnings: Sequence[str] = (),
    formula: Formula | None = None,
    threshold: float | None = None,
) -> Selection:
    """`barred` holds the sentences that were kept out of the contest, with the reason."""
    last = {place: row for rows in (*steps, barred or {}) for place, row in rows.items()}
    return Selection(
        chosen=tuple(last[place] for place in order),
        sentences=tuple(last[place] for place in sorted(last)),
        steps=tuple(tuple(step.values()) for step in steps),
        warnings=tuple(warnings),
        formula=formula,
        threshold=threshold,
    )
