"""The Caption page's HTML. Every piece of text goes through `escape`."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape

from core.decoding.paragraph import Word
from core.formats.text import repeated_trigrams, stop_words, words
from core.pipeline import Caption
from core.selection.results import DOUBTFUL, ScoredSentence, Selection
from core.selection.terms import TERMS
from core.selection.truth import DOUBTFUL_TRUTH
from core.settings import METHODS
from core.support.errors import ParacapError
from workbench.look import sentence_notes, terms_of, warning, with_repeats

_LEGEND = {
    "pc-displaced": ("Underlined", "written in place of a repeat."),
    "pc-doubtful": ("Dotted", "may not be true of the photo."),
    "pc-suspect": ("Shaded", "the words in doubt."),
    "pc-cut": ("Marked", "cut back from a longer sentence."),
}


def error(message: str) -> str:
    return f'<div class="pc-error" role="alert">{escape(message)}</div>'


def draft(text: str, doing: str) -> str:
    return (
        f'<p class="pc-headline pc-draft">{escape(text)}</p><p '
        f'class="pc-note pc-busy" role="status">{escape(doing)}</p>'
    )


def _word(word: Word, first: bool) -> str:
    note = f"“{word.text.strip('.,')}”: "
    if word.attention:
        note += f"the framed region got {max(word.attention):.0%} of the attention. "
    if word.displaced:
        note += f"The penalty displaced “{word.displaced}”, which led by {word.margin:.1f}."
    else:
        note += "The penalty displaced nothing here."
    looked = (
        f' data-attention="{[round(weight, 3) for weight in word.attention]}"'
        if word.attention
        else ""
    )
    return (
        f'<span class="pc-word{" pc-displaced" * bool(word.displaced)}" tabindex="0"{" data-first" * first}'
        f' data-note="{escape(note)}"{looked}>{escape(word.text)}</span>'
    )


def _doubt(part: ScoredSentence) -> str:
    """The number that casts doubt on a sentence, if one does. Truth knows better than RS."""
    name, least = ("rs", DOUBTFUL) if part.truth is None else ("truth", DOUBTFUL_TRUTH)
    value = part.terms.get(name, least)
    return f"{TERMS[name].label} {value:.2f}" if value < least else ""


def _sentence(part: ScoredSentence, at: int, known: Mapping[int, Word], first: int | None) -> str:
    """`at` is its place in the paragraph, by which `known` has the words that can be picked."""
    doubt, chunks = _doubt(part), []
    for chunk in part.text.split(" "):
        chunks.append(_word(known[at], at == first) if at in known else escape(chunk))
        if doubt and any(re.search(rf"(?<!\w){re.escape(w)}(?!\w)", chunk) for w in part.doubtful):
            chunks[-1] = f'<span class="pc-suspect">{chunks[-1]}</span>'
        at += len(chunk) + 1
    marks = " ".join(["pc-doubtful"] * bool(doubt) + ["pc-cut"] * bool(part.cut_from))
    about = escape(" ".join(filter(None, [doubt and f"{doubt}.", sentence_notes(part)])))
    return f'<span class="{marks}" title="{about}">{" ".join(chunks)}</span>'


def headline(
    caption: Caption, has_penalty: bool, picture: str, boxes: list[list[float]] | None
) -> str:
    """The paragraph, beside the photo with the picked word's attention, and its sentences' terms."""
    known = {word.start: word for word in caption.words} if has_penalty else {}
    first = next(
        (w.start for w in known.values() if w.attention and w.text.lower() not in stop_words()),
        None,
    )
    before, after = caption.settings.frame
    shown, at = [], len(before)
    for part in caption.parts:
        shown.append(_sentence(part, at, known, first))
        at += len(part.text) + 1
    paragraph = escape(before) + " ".join(shown) + escape(after)
    legend = [
        "Pick a word to see where the model looked."
        if boxes
        else "Pick a word to see what the penalty did."
        if has_penalty
        else "α cannot act on this model, which gives only finished text."
    ]
    legend += [
        f'<span class="{mark}">{name}</span>: {meaning}'
        for mark, (name, meaning) in _LEGEND.items()
        if re.search(f'class="[^"]*{mark}', paragraph)
    ]
    note = '<p class="pc-note" id="pc-word-note" aria-live="polite"></p>'
    text = (
        f'<p class="pc-headline" id="pc-paragraph">{paragraph}</p><p class="pc-note">{" ".join(legend)}</p>'
        + "".join(map(warning, caption.warnings))
    )
    chosen = _chosen(caption.parts) if caption.selection else ""
    if not boxes:
        return text + note + chosen
    return (
        f'<div class="pc-lead"><div>{text}{chosen}</div><figure><div class="pc-gaze" data-boxes="{json.dumps(boxes)}">'
        f'<img src="{picture}" alt="Where the model looked"><canvas></canvas><i></i></div>{note}</figure></div>'
    )


def comparison(paragraphs: Sequence[tuple[str, Caption | ParacapError | None]]) -> str:
    """Titled paragraphs side by side; None is one that is still being written."""
    cards = []
    for title, result in paragraphs:
        body = '<p class="pc-note pc-busy">Writing…</p>'
        if isinstance(result, ParacapError):
            body = warning(str(result))
        elif result is not None:
            own = words(result.text)
            counts = f"{len(own)} words · {len(set(own))} unique · {repeated_trigrams(own)} repeats"
            body = f'<p>{with_repeats(result.text)}</p><p class="pc-note">{counts}</p>'
        cards.append(f'<div class="pc-card"><b>{escape(title)}</b>{body}</div>')
    return (
        '<p class="pc-title">What each step does</p><p class="pc-note">Repeated trigrams are highlighted.</p>'
        f'<div class="pc-cards">{"".join(cards)}</div>'
    ) * bool(cards)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _table(kind: str, headings: str, rows: str) -> str:
    return (
        f'<div class="pc-scroll"><table class="{kind}"><thead><tr>{headings}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
    )


def _headings(terms: Sequence[str], more: str = "") -> str:
    """Over `_cells`."""
    named = [("Sentence", ""), *((TERMS[t].label, TERMS[t].help) for t in terms), ("Score", "")]
    return "".join(
        f'<th title="{escape(about)}"{more}>{escape(name)}</th>' for name, about in named
    )


def _cells(row: ScoredSentence, terms: Sequence[str]) -> str:
    numbers = "".join(f"<td>{_number(n)}</td>" for n in (*map(row.terms.get, terms), row.score))
    notes = f"<small>{escape(sentence_notes(row))}</small>"
    return f'<td class="pc-text">{escape(row.text)}{notes}</td>{numbers}'


def _chosen(parts: Sequence[ScoredSentence]) -> str:
    terms = terms_of(parts)
    rows = "".join(f"<tr>{_cells(part, terms)}</tr>" for part in parts)
    return _table("pc-chosen", _headings(terms), rows)


def _version(row: ScoredSentence) -> str:
    """One sentence of the grid, whole or cut back."""
    numbers = [f"{TERMS[term].label} {_number(row.terms[term])}" for term in terms_of([row])]
    numbers += [f"Score {_number(row.score)}"] * (row.score is not None)
    parts = [f"“{row.text}”", row.verdict, sentence_notes(row), f"[{', '.join(numbers)}]"]
    why = escape(" ".join(filter(None, parts)))
    marks = "✓ " * row.selected + _number(row.score) + " · cut back" * bool(row.cut_from)
    return (
        f'<div tabindex="0" data-why="{why}" title="{escape(row.verdict)}" class="{"pc-won" * row.selected}">'
        f"{escape(row.text)}<small>{marks}</small></div>"
    )


def grid(selection: Selection, method: str) -> str:
    at: dict[tuple[int, int], str] = defaultdict(str)
    for row in selection.sentences:
        at[row.candidate, row.position] += _version(row)
    positions = range(1 + max((position for _, position in at), default=0))
    head = "".join(f"<th>Sentence {position + 1}</th>" for position in positions)
    rows = "".join(
        f"<tr><th>{candidate + 1}</th>{''.join(f'<td>{at[candidate, p]}</td>' for p in positions)}</tr>"
        for candidate in sorted({candidate for candidate, _ in at})
    )
    return (
        f'<p class="pc-note">Each row is a sampled paragraph, and winners are ticked. '
        f"{escape(METHODS[method].formula or METHODS[method].help)}</p>"
        '<p class="pc-why" aria-live="polite">Pick a sentence to see why it won or lost.</p>'
    ) + _table("pc-grid", f"<th>¶</th>{head}", rows)


def table(selection: Selection) -> str:
    terms, sorts = terms_of(selection.sentences), ' tabindex="0"'
    rows = "".join(
        f'<tr class="{"pc-won" * s.selected}"><td>{s.candidate + 1}</td><td>{s.position + 1}</td>'
        f'{_cells(s, terms)}<td class="pc-text">{escape(s.verdict)}</td></tr>'
        for s in sorted(selection.sentences, key=lambda s: (s.position, -(s.score or 0)))
    )
    head = (
        f"<th{sorts}>¶</th><th{sorts}>Position</th>{_headings(terms, sorts)}<th{sorts}>Outcome</th>"
    )
    note = " RS is computed only for sentences that could still win." * ("rs" in terms)
    return f'<p class="pc-note">Pick a heading to sort.{note}</p>' + _table("pc-scores", head, rows)
