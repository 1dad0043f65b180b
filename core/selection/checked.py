"""The second paper's selection with truth as a factor: a paragraph of what the check believes.

The opening comes from the candidates' first sentences, which name the main subject. Then all that
remain compete, whole or cut back to a clause, until none reaches the threshold. So the threshold
is the dial from "say more" (low) to "only what is sure" (high), and a plain photo gets few words.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from core.selection.claims import claims_of
from core.selection.clauses import cut_backs
from core.selection.cohesion import Cohesion
from core.selection.consensus import nearest_chosen, objection
from core.selection.consistency import conflict, flaw
from core.selection.contest import Formula, Rows, apart, award, best_of, conclude, quoted, weighed
from core.selection.paper import length_penalty
from core.selection.pool import Pool
from core.selection.references import in_reading_order, may_be, stranger
from core.selection.results import ScoredSentence, Selection
from core.selection.selectors import register_selector
from core.selection.steering import obstacle
from core.selection.truth import DOUBTFUL_TRUTH
from core.settings import Settings

TRUTH_POWER = 2  # so that a difference in truth outweighs one in DS
WORDS_A_SENTENCE = 10  # so that 50 words are at most 5 sentences, and no list of trifles


def _with_cuts(pool: Pool, settings: Settings) -> Pool:
    known, cuts = {sentence.text for sentence in pool.sentences}, []
    for place, sentence in enumerate(pool.sentences):
        kept = len(settings.start_with.strip()) * (sentence.position == 0)
        for cut in cut_backs(sentence.text):
            if cut not in known and len(cut) > kept:
                known.add(cut)
                cuts.append((place, cut))
    return pool.with_cuts(cuts)


def _origin(pool: Pool, place: int) -> int:
    whole = pool.sentences[place].whole
    return place if whole is None else whole


def _rows(pool: Pool, places: Sequence[int], chosen: Sequence[int], settings: Settings) -> Rows:
    """DS is the distance to the nearest chosen sentence. LP counts for the opening too."""
    truth, nearest = pool.ratings("truth"), nearest_chosen(pool, places, chosen, settings)
    peers = [s for s in pool.sentences if s.whole is None and (s.position > 0) == bool(chosen)]
    middle = median(len(sentence.words) for sentence in peers or pool.sentences)
    rows = {}
    for place in places:
        sentence = pool.sentences[place]
        ds = nearest[place][0] if nearest else None
        lp = length_penalty(len(sentence.words), middle, settings.mml) if settings.lp else None
        summed = [term for term in (sentence.ls, ds) if term is not None] or [1]
        score = sum(summed) * (1 if lp is None else lp) * truth[place].value ** TRUTH_POWER
        rows[place] = pool.row(place, score, ds=ds, lp=lp, truth=truth[place])
    return weighed(rows, pool, settings, chosen)


class _Rules:
    """What keeps a sentence out of a step, whatever its score."""

    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool, self._settings, self.cohesion = pool, settings, Cohesion(pool.sentences)

    def lasting(self, place: int, chosen: Sequence[int]) -> str:
        """A reason that no later choice can lift."""
        pool, settings, sentence = self._pool, self._settings, self._pool.sentences[place]
        texts = [pool.sentences[other].text for other in chosen]
        length = sum(len(pool.sentences[other].words) for other in (*chosen, place))
        nearest = nearest_chosen(pool, [place], chosen, settings).get(place)
        for other in chosen:
            if _origin(pool, other) == _origin(pool, place):
                return f"Another version of it was chosen: {quoted(pool.sentences[other].text)}"
        if reason := (
            objection(sentence, nearest, set(), settings)
            or obstacle(sentence.text, texts, settings)
            or flaw(sentence.text)
            or conflict(sentence.text, texts)
        ):
            return reason
        if length > settings.words:
            return f"No room: it would make {length} words, and the limit is {settings.words}."
        if len(chosen) >= max(math.ceil(settings.words / WORDS_A_SENTENCE), 3):
            return f"No room: {len(chosen)} sentences are enough for {settings.words} words."
        return ""

    def for_now(self, place: int, chosen: Sequence[int]) -> str:
        sentence = self._pool.sentences[place]
        if not chosen and sentence.position:
            return "Not an opening sentence."
        if not self.cohesion.can_join(place, chosen):
            return "It points back to something that the paragraph does not name."
        if noun := stranger(sentence.text, [self._pool.sentences[other].text for other in chosen]):
            return f"It takes “{noun}” as known, which the paragraph does not name."
        return ""


def _opening(pool: Pool, settings: Settings, rules: _Rules) -> tuple[Rows, Rows]:
    """The rivals for the opening, and the openings that are barred."""
    places = [place for place, sentence in enumerate(pool.sentences) if sentence.position == 0]
    rows = _rows(pool, places, (), settings)
    subjects = [
        claims_of(s.text).topic for s in pool.sentences if s.position == 0 and s.whole is None
    ]
    agreed = len(set(subjects)) < len(subjects)
    reasons = {place: rules.lasting(place, ()) or rules.for_now(place, ()) for place in places}
    for place in places:
        named = claims_of(rows[place].text).stems
        backers = sum(
            any(may_be(subject, noun) or may_be(noun, subject) for noun in named)
            for subject in subjects
        )
        if not reasons[place] and backers == 1 and len(subjects) > 4 and agreed:
            reasons[place] = "Not the main subject: no other candidate opens with what it names."
    if all(reasons.values()):  # every opening has a flaw: take the best of them all the same
        allowed = [place for place in places if not obstacle(rows[place].text, (), settings)]
        fitting = [place for place in allowed if len(pool.sentences[place].words) <= settings.words]
        shortest = sorted(allowed, key=lambda place: len(pool.sentences[place].words))[:1]
        reasons |= dict.fromkeys(fitting or shortest, "")
    barred = {p: replace(rows.pop(p), verdict=reason) for p, reason in reasons.items() if reason}
    return rows, barred


def _warnings(chosen: Rows, opening: int, settings: Settings, pool: Pool) -> list[str]:
    found = []
    for place, row in chosen.items():
        if row.truth < DOUBTFUL_TRUTH:
            what = (
                "even the opening is doubtful"
                if place == opening
                else f"{quoted(row.text)} is doubtful"
            )
            found.append(f"{what} (truth {row.truth:.2f}); compare it with the photo")
    if (size := len(pool.sentences[opening].words)) > settings.words:
        found.append(f"no opening fits in {settings.words} words; the shortest has {size}")
    if len(chosen) == 1 and (
        off := [term.upper() for term in ("ls", "ds") if not getattr(settings, term)]
    ):
        found.append(
            f"only the opening was kept: with {' and '.join(off)} off, scores are lower; "
            "lower the threshold"
        )
    return found


@register_selector(
    "checked",
    label="Checked",
    help="The second paper's selection with truth as a factor: only what the check believes.",
    settings=("threshold", "words", "min_ls", "min_distance"),
    terms=("ls", "ds", "lp", "truth"),
    defaults={"threshold": 1.65, "words": 50, "language": "language-brief", "min_ls": 0.3},
    formula="Score = (LS + DS) · LP · truth²: how well it reads, how much it adds, whether it is "
    "long enough, and how likely it is to be true of the photo.",
    cost="costly",
)
def checked(pool: Pool, settings: Settings) -> Selection:
    pool = _with_cuts(pool, settings)
    exponents = {"lp": 1, **settings.terms, "truth": TRUTH_POWER + settings.terms.get("truth", 0)}
    formula, rules = Formula(("ls", "ds"), exponents), _Rules(pool, settings)
    rows, barred = _opening(pool, settings, rules)
    if not rows:
        return conclude([], [], barred)
    chosen = [best_of(rows, pool, formula)]
    steps = [award(rows, chosen[0], "The best opening sentence.", formula)]
    standing = [place for place, sentence in enumerate(pool.sentences) if sentence.position]
    while standing:
        rows, waiting = _rows(pool, standing, chosen, settings), []
        for place in standing:
            if not (reason := rules.lasting(place, chosen)):
                waiting.append(place)
                reason = rules.for_now(place, chosen)
            barred.pop(place, None)
            if reason:
                barred[place] = replace(rows.pop(place), verdict=reason)
        if not rows:
            break
        winner = best_of(rows, pool, formula)
        if (rows[winner].score or 0) < settings.threshold:
            steps.append(
                {
                    place: replace(row, verdict=_too_low(row, settings))
                    for place, row in rows.items()
                }
            )
            break
        steps.append(award(rows, winner, "The best score of its step.", formula))
        chosen.append(winner)
        standing = [place for place in waiting if place != winner]

    order = rules.cohesion.order(chosen)
    order = [order[at] for at in in_reading_order([pool.sentences[place].text for place in order])]
    won = {place: step[place] for place, step in zip(chosen, steps, strict=False)}
    warnings = _warnings(won, chosen[0], settings, pool)
    return conclude(steps, order, barred, warnings, formula, settings.threshold)


def _too_low(row: ScoredSentence, settings: Settings) -> str:
    score = apart(row.score or 0, settings.threshold)[0]
    return (
        f"Its score, {score}, is under the threshold of {settings.threshold:g}; "
        f"its truth is {row.truth:.2f}."
    )
