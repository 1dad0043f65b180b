"""A scored sentence in words and in HTML, for every page. Each piece of text goes through `escape`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from html import escape

from core.selection.results import DOUBTFUL, ScoredSentence
from core.selection.terms import TERMS
from core.selection.truth import DOUBTFUL_TRUTH

_MARKS = {
    "pc-displaced": ("Underlined", "written in place of a repeat."),
    "pc-doubtful": ("Dotted", "may not be true of the photo."),
    "pc-suspect": ("Shaded", "the words in doubt."),
    "pc-cut": ("Marked", "cut back from a longer sentence."),
}


def terms_of(rows: Sequence[ScoredSentence]) -> list[str]:
    """The terms that any of these sentences has, in the order of their declarations."""
    return [name for name in TERMS if any(name in row.terms for row in rows)]


def sentence_notes(row: ScoredSentence) -> str:
    doubts = ", ".join(f"“{word}”" for word in row.doubtful)
    notes = [doubts and f"In doubt: {doubts}.", row.cut_from and f"Cut back from “{row.cut_from}”"]
    return " ".join(filter(None, notes))


def number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def warning(message: str) -> str:
    return f'<p class="pc-warning">{escape(message)}</p>'


def _doubt(part: ScoredSentence) -> str:
    """The number that casts doubt on a sentence, if one does. Truth knows better than RS."""
    name, least = ("rs", DOUBTFUL) if part.truth is None else ("truth", DOUBTFUL_TRUTH)
    value = part.terms.get(name, least)
    return f"{TERMS[name].label} {value:.2f}" if value < least else ""


def marked(part: ScoredSentence, words: Mapping[int, str] | None = None, at: int = 0) -> str:
    """With its doubts. `words` has HTML by place in the paragraph, where this starts `at`."""
    doubt, chunks = _doubt(part), []
    for chunk in part.text.split(" "):
        chunks.append((words or {}).get(at) or escape(chunk))
        if doubt and any(re.search(rf"(?<!\w){re.escape(w)}(?!\w)", chunk) for w in part.doubtful):
            chunks[-1] = f'<span class="pc-suspect">{chunks[-1]}</span>'
        at += len(chunk) + 1
    marks = " ".join(["pc-doubtful"] * bool(doubt) + ["pc-cut"] * bool(part.cut_from))
    about = escape(" ".join(filter(None, [doubt and f"{doubt}.", sentence_notes(part)])))
    return f'<span class="{marks}" title="{about}">{" ".join(chunks)}</span>'


def legend(paragraph: str) -> str:
    """What the marks in a paragraph's HTML mean."""
    return " ".join(
        f'<span class="{mark}">{name}</span>: {meaning}'
        for mark, (name, meaning) in _MARKS.items()
        if re.search(f'class="[^"]*{mark}', paragraph)
    )


def scrolled(kind: str, headings: str, rows: str) -> str:
    return (
        f'<div class="pc-scroll"><table class="{kind}"><thead><tr>{headings}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
    )


def headings(terms: Sequence[str]) -> str:
    """Over `cells`."""
    named = [("Sentence", ""), *((TERMS[t].label, TERMS[t].help) for t in terms), ("Score", "")]
    return "".join(f'<th title="{escape(about)}">{escape(name)}</th>' for name, about in named)


def cells(row: ScoredSentence, terms: Sequence[str]) -> str:
    numbers = "".join(f"<td>{number(n)}</td>" for n in (*map(row.terms.get, terms), row.score))
    notes = f"<small>{escape(sentence_notes(row))}</small>"
    return f'<td class="pc-text">{escape(row.text)}{notes}</td>{numbers}'


def outcomes(rows: Sequence[ScoredSentence]) -> str:
    """A table of sentences: where each stood, its terms, and why it won or lost."""
    terms = terms_of(rows)
    body = "".join(
        f'<tr class="{"pc-won" * row.selected}"><td>{row.candidate + 1}</td><td>{row.position + 1}</td>'
        f'{cells(row, terms)}<td class="pc-text">{escape(row.verdict)}</td></tr>'
        for row in rows
    )
    return scrolled(
        "pc-scores", f"<th>¶</th><th>Position</th>{headings(terms)}<th>Outcome</th>", body
    )
