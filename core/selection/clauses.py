"""Shorter versions of a sentence, which end before a clause or phrase that may be false."""

from __future__ import annotations

import re

from core.formats.text import is_word, stop_words, tokens
from core.selection.claims import clause_starts, is_participle, verb_place
from core.selection.lexicon import COLOURS, POSSESSIVES, describes, is_plural, stem

_BREAK = re.compile(
    r"[,;] (?=and |with |while |which |but |\w+ing )"
    r"|(?<![,;]) (?=(?:and (?:an?|the|two|several|has|holds|wears)|with|while|wearing|holding|near"
    r"|next to|beside|behind|under|against|in front of|in|on|at|along|by) )"
)
_MOST = 2
_UNFINISHED = frozenset("full close far front side top hidden held made set seen visible".split())
# Words after which a place is needed: "rests its head on a pillow".
_PUTTING = frozenset("with has have put place rest set lay stick dip keep lean press".split())


def _is_whole(kept: tuple[str, ...], rest: tuple[str, ...]) -> bool:
    """Whether the kept tokens are a sentence, and mean what they did with the rest behind them."""
    verb = verb_place(kept)
    if verb is None or not rest:
        return False
    after, last = kept[verb + 1 :], kept[-1]
    is_added = rest[0] in ("and", "with", "while", "but", ",", ";")
    is_quality = kept[verb] in ("is", "are")
    if len(after) < 2:  # "is blue" and "wears glasses" can do without an addition
        is_said = stem(last) in COLOURS if is_quality else kept[verb] in ("wears", "has")
        return bool(after) and is_added and is_said and (is_quality or is_plural(last))
    if last in stop_words() | _UNFINISHED or is_participle(last) or last.endswith("ly"):
        return False
    if "," in after or {"between", "both", "that", "where", "as", "while"} & set(after):
        return False
    if (describes(last) and not (is_quality and "a" not in after)) or last in rest[1:2]:
        return False
    if is_added:
        return True
    takers = [at for at in range(verb, len(kept) - 1) if {kept[at], stem(kept[at])} & _PUTTING]
    is_placed = any(kept[at + 1] in POSSESSIVES for at in takers) or (
        verb in takers and kept[verb] not in ("has", "have") and after[0] in ("a", "an", "the")
    )
    is_apart = kept[verb] in ("has", "have") and rest[0] in (
        "behind",
        "beside",
        "near",
        "next",
        "under",
    )
    return not (is_placed or is_apart)


def cut_backs(text: str) -> list[str]:
    """At most two, the longest first. Each keeps the verb and a phrase that completes it."""
    found, whole = [], tokens(text)
    first_clause = [*clause_starts(whole), len(whole)][1]
    for match in _BREAK.finditer(text):
        kept = text[: match.start()]
        own = tokens(kept)
        is_balanced = not kept.count('"') % 2 and all(
            kept.count(start) == kept.count(end) for start, end in ("()", "“”")
        )
        is_inside = 0 < len(own) < first_clause and any(map(is_word, own))
        if is_balanced and is_inside and _is_whole(own, whole[len(own) :]):
            found.append(kept + ".")
    return found[::-1][:_MOST]
