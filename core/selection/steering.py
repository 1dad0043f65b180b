"""`max_chars` and `ban`, which hold whatever the selector or the source has done."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from core.formats.text import stop_words
from core.selection.results import ScoredSentence, Selection
from core.settings import Settings


def banned_in(text: str, ban: Sequence[str]) -> str | None:
    from core.decoding.ban import holds_banned  # loads torch

    return next((word for word in ban if holds_banned(text, [word])), None)


def obstacle(text: str, chosen: Sequence[str], settings: Settings) -> str:
    """Why the user's steering keeps this sentence from joining those, if it does."""
    if word := banned_in(text, settings.ban):
        return f"It holds the banned word “{word}”."
    if settings.room is not None and (over := len(" ".join([*chosen, text])) - settings.room) > 0:
        return (
            f"No room: it would make {settings.max_chars + over} characters, "
            f"and the limit is {settings.max_chars}."
        )
    return ""


def _cut(text: str, room: int, kept: int) -> str:
    """At the end of a clause, or else of a word that can end one. The first `kept` characters stay."""
    clauses = re.finditer(r"[,;:]? (?:and|with|while|which|that)\b|[,;:] ", text)
    ends = [match.start() for match in clauses if max(kept, room / 2) <= match.start() < room]
    ends = ends or [
        match.end()
        for match in re.finditer(r"\S*\w", text)
        if kept <= match.end() < room and match[0].lower() not in stop_words()
    ]
    return text[: ends[-1]] + "." if ends else text[:room].rstrip()


def fitted(selection: Selection, settings: Settings) -> Selection:
    """The paragraph up to its first sentence that has no room, and without banned ones.

    If none is left, the first is cut short: a limit is kept even where no whole sentence fits.
    """
    kept: list[str] = []
    changes: dict[ScoredSentence, ScoredSentence] = {}
    allowed = [row for row in selection.chosen if not banned_in(row.text, settings.ban)]
    full = ""
    for row in selection.chosen:
        if reason := obstacle(row.text, kept, settings) or full:
            changes[row] = replace(row, selected=False, verdict=reason)
            if row in allowed and (kept or settings.start_with):
                full = "No room: the paragraph ends before it."
        else:
            kept.append(row.text)
    if allowed and not kept and settings.room:
        first = allowed[0]
        cut = _cut(first.text, settings.room, len(settings.start_with.strip()))
        changes[first] = replace(first, text=cut, cut_from=first.cut_from or first.text)
        warning = f"no whole sentence fits in {settings.max_chars} characters, so one was cut short"
        selection = replace(selection, warnings=(*selection.warnings, warning))
    return selection.changed(lambda row: changes.get(row, row)) if changes else selection
