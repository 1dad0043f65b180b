"""Shorter versions of a sentence, which end before a clause or phrase that may be false."""

from __future__ import annotations

import re

from core.formats.text import stop_words, words
from core.selection.claims import COLOURS, verb_place

_BREAK = re.compile(
    r"[,;] (?=and |with |while |which |but |\w+ing )"
    r"| (?=(?:and (?:an?|the|two|several|has|holds|wears)|with|while|wearing|holding|near|next to"
    r"|beside|behind|under|against|in front of|in|on|at|along|by) )"
)
_MOST = 2
_UNFINISHED = frozenset(
    """covered filled topped lined dotted surrounded mounted dressed decorated full next close
    front side top parked located placed""".split()
)


def cut_backs(text: str) -> list[str]:
    """At most two, the longest first. Each keeps the verb and a phrase that completes it."""
    found = []
    for match in _BREAK.finditer(text):
        kept = text[: match.start()].rstrip(",;")
        own = words(kept)
        verb = verb_place(own)
        if (
            verb is None
            or len(own) - verb < 3
            or kept.count('"') % 2
            or kept.count("(") != kept.count(")")
        ):
            continue
        is_open = own[-1] in stop_words() | _UNFINISHED or own[-1].endswith(("ed", "ing"))
        is_list = (
            "," in kept
            or "between" in own
            or (own[-1] in COLOURS and own[verb] not in ("is", "are"))
        )
        if (not is_open or own[-1] == "building") and not is_list:
            found.append(kept + ".")
    return found[::-1][:_MOST]
