"""The Caption page's HTML. Every piece of text goes through `escape`."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from html import escape

from core.decoding.paragraph import Word
from core.formats.text import repeated_trigrams, stop_words, words
from core.pipeline import Caption
from core.selection import markup
from core.selection.markup import number, sentence_notes, terms_of, warning
from core.selection.results import ScoredSentence, Selection
from core.selection.terms import TERMS
from core.settings import METHODS
from core.support.errors import ParacapError
from workbench.look import with_repeats

_PARAGRAPH = 'id="pc-paragraph"'
_BUTTONS = (
    '<button type="button" data-copy title="Copy the paragraph">Copy</button>'
    '<button type="button" data-download title="One page with the photo, the candidates and the reasons">'
    "Download</button>"
)


def status(doing: str, kind: str = "") -> str:
    return f'<p class="pc-status pc-busy {kind}" role="status">{escape(doing)}</p>'


IDLE = '<p class="pc-headline pc-draft">Drop a photo, paste one, or pick an example.</p>'
UPDATING = status("Updating…", "pc-outdated")
FORGOTTEN = status("Reconnecting…", "pc-outdated pc-forgotten")  # the browser then reloads


def has_paragraph(html: str) -> bool:
    return _PARAGRAPH in html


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
        f'<span class="pc-word{" pc-displaced" * bool(word.displaced)}" tabindex="-1"{" data-first" * first}'
        f' data-key="{word.start} {escape(word.text)}" data-note="{escape(note)}"{looked}>{escape(word.text)}</span>'
    )


def headline(
    caption: Caption, has_penalty: bool, picture: str, boxes: list[list[float]] | None
) -> str:
    """The paragraph, beside the photo with the picked word's attention, and its sentences' terms."""
    known = caption.words if has_penalty else ()
    first = next((w for w in known if w.attention and w.text.lower() not in stop_words()), None)
    pickable = {word.start: _word(word, word is first) for word in known}
    before, after = caption.settings.frame
    shown, at = [], len(before)
    for part in caption.parts:
        shown.append(markup.marked(part, pickable, at))
        at += len(part.text) + 1
    paragraph = escape(before) + " ".join(shown) + escape(after)
    hint = (
        "Pick a word to see where the model looked."
        if boxes
        else "Pick a word to see what the penalty did."
        if has_penalty
        else "α cannot act on this model, which gives only finished text."
    )
    note = '<p class="pc-note" id="pc-word-note" aria-live="polite"></p>'
    text = f'<p class="pc-headline" {_PARAGRAPH}>{paragraph}</p>'
    below = (
        f'<div class="pc-actions"><p class="pc-note">{hint} {markup.legend(paragraph)}</p><span>{_BUTTONS}</span></div>'
        + "".join(map(warning, caption.warnings))
        + (_chosen(caption.parts) if caption.selection else "")
    )
    if not boxes:
        return text + note + below
    return (
        f'<div class="pc-lead">{text}<figure><div class="pc-gaze" data-boxes="{json.dumps(boxes)}">'
        f'<img src="{picture}" alt="Where the model looked"><canvas></canvas><i></i></div>{note}</figure>'
        f"<div>{below}</div></div>"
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


def _chosen(parts: Sequence[ScoredSentence]) -> str:
    terms = terms_of(parts)
    rows = "".join(f"<tr>{markup.cells(part, terms)}</tr>" for part in parts)
    return markup.scrolled("pc-chosen", markup.headings(terms), rows)


def _version(row: ScoredSentence) -> str:
    """One sentence of the grid, whole or cut back."""
    numbers = [f"{TERMS[term].label} {number(row.terms[term])}" for term in terms_of([row])]
    numbers += [f"Score {number(row.score)}"] * (row.score is not None)
    parts = [f"“{row.text}”", row.verdict, sentence_notes(row), f"[{', '.join(numbers)}]"]
    why = escape(" ".join(filter(None, parts)))
    marks = "✓ " * row.selected + number(row.score) + " · cut back" * bool(row.cut_from)
    return (
        f'<div tabindex="-1" data-key="{row.candidate} {row.position} {escape(row.text)}" '
        f'data-why="{why}" title="{escape(row.verdict)}" class="{"pc-won" * row.selected}">'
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
    ) + markup.scrolled("pc-grid", f"<th>¶</th>{head}", rows)


def table(selection: Selection) -> str:
    rows = sorted(selection.sentences, key=lambda row: (row.position, -(row.score or 0)))
    note = " RS is computed only for sentences that could still win." * ("rs" in terms_of(rows))
    return f'<p class="pc-note">Pick a heading to sort.{note}</p>' + markup.outcomes(rows)
