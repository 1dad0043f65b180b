"""Rules that keep a paragraph from restating or contradicting itself, or naming strangers."""

from __future__ import annotations

from collections.abc import Sequence

from core.formats.text import words
from core.selection.claims import MEN, PEOPLE, WOMEN, Claims, claims_of, stem
from core.selection.contest import quoted

MIN_NEWS = 0.5  # share of a sentence's telling words that must be new, its subject apart
# A scene has these without their being introduced.
_GIVEN = frozenset(
    map(
        stem,
        """sky ground floor wall ceiling water grass snow street sidewalk background foreground
        distance room photo picture image scene sun day weather horizon air light sand top bottom
        side left right middle center front back edge""".split(),
    )
)


def _names(noun: str, claims: Claims) -> bool:
    """ "The surfer" may be the man who was named, but "the woman" may not."""
    if noun in claims.stems:
        return True
    people = claims.stems & PEOPLE
    return noun in PEOPLE and bool(people - (MEN | WOMEN) if noun in MEN | WOMEN else people)


def _clash(new: Claims, old: Claims) -> str:
    for noun in sorted(new.colours.keys() & old.colours.keys()):
        if new.colours[noun] != old.colours[noun]:
            return "It gives another colour than"
    for noun in sorted(new.counts.keys() & old.counts.keys()):
        if new.counts[noun] != old.counts[noun]:
            return "It gives another number than"
    if not new.is_definite and new.subject in old.stems - _GIVEN:
        return "It introduces again what is in"
    same = new.subject == old.subject or (new.is_definite and {new.subject, old.subject} <= PEOPLE)
    if new.subject and same and (new.verb == old.verb or new.subject in _GIVEN):
        return "It has the same subject and says the same kind of thing as"
    return ""


def conflict(text: str, chosen: Sequence[str]) -> str:
    """Why the sentence cannot follow the chosen ones, however many more are chosen."""
    new, olds = claims_of(text), [claims_of(old) for old in chosen]
    for old, claims in zip(chosen, olds, strict=True):
        if clash := _clash(new, claims):
            return f"{clash} {quoted(old)}"
    said = frozenset().union(*(old.stems for old in olds))
    named = {noun for noun in new.definite if any(_names(noun, old) for old in olds)}
    telling = new.news - named
    fresh = telling - said
    if olds and len(fresh) < max(MIN_NEWS * len(telling), 1):
        return f"Said already: {len(fresh)} of its {len(telling)} telling words are new."
    return ""


def stranger(text: str, chosen: Sequence[str]) -> str:
    """What the sentence takes as known, though no chosen sentence has named it; or ""."""
    new, olds = claims_of(text), [claims_of(old) for old in chosen]
    for noun in sorted(new.definite - _GIVEN):
        if chosen and not any(_names(noun, old) for old in olds):
            return next((word for word in words(text) if stem(word) == noun), noun)
    before = [word for old in chosen for word in words(old)]
    is_plural = any(
        word in ("and", "people", "men", "women", "children", "two", "several", "group")
        for word in before[:5]
    )
    if chosen and not is_plural and {"them", "they", "their"} & set(words(text)):
        return "they"
    return ""


def in_reading_order(texts: Sequence[str]) -> list[int]:
    """The places of the texts, in their order but that none comes before what it takes as known."""
    order, waiting = [0], list(range(1, len(texts)))
    while waiting:
        said = [texts[place] for place in order]
        order.append(next((p for p in waiting if not stranger(texts[p], said)), waiting[0]))
        waiting.remove(order[-1])
    return order
