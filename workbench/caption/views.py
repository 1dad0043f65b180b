"""The Caption page's HTML. Every piece of text goes through `escape`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from html import escape

from core.decoding.paragraph import Word
from core.formats.text import repeated_trigrams, stop_words, words
from core.pipeline import Caption
from core.selection.results import DOUBTFUL, ScoredSentence, Selection
from core.settings import METHODS
from workbench.look import with_repeats

_TERMS = {
    "ls": "LS",
    "ds": "DS",
    "lp": "LP",
    "rs": "RS",
    "agreement": "Agreement",
    "score": "Score",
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


def headline(caption: Caption, picture: str, boxes: list[list[float]] | None) -> str:
    """The paragraph, word by word, beside the photo with the picked word's attention."""
    known = {word.start: word for word in caption.words}
    first = next(
        (w.start for w in known.values() if w.attention and w.text.lower() not in stop_words()),
        None,
    )
    parts = (
        [(s.text, s.rs) for s in caption.selection.chosen]
        if caption.selection
        else [(caption.text, None)]
    )
    shown, at = [], 0
    for text, rs in parts:
        chunks = []
        for chunk in text.split(" "):
            chunks.append(_word(known[at], at == first) if at in known else escape(chunk))
            at += len(chunk) + 1
        doubt = (
            f' class="pc-doubtful" title="RS {rs:.2f}"' if rs is not None and rs < DOUBTFUL else ""
        )
        shown.append(f"<span{doubt}>{' '.join(chunks)}</span>")
    paragraph = " ".join(shown)
    legend = [
        "Pick a word to see where the model looked."
        if boxes
        else "Pick a word to see what the penalty did."
    ]
    if "pc-displaced" in paragraph:
        legend.append('<span class="pc-displaced">Underlined</span>: written in place of a repeat.')
    if "pc-doubtful" in paragraph:
        legend.append('<span class="pc-doubtful">Dotted</span>: may not be true of the photo.')
    note = '<p class="pc-note" id="pc-word-note" aria-live="polite"></p>'
    text = f'<p class="pc-headline" id="pc-paragraph">{paragraph}</p><p class="pc-note">{" ".join(legend)}</p>'
    if not boxes:
        return text + note
    return (
        f'<div class="pc-lead"><div>{text}</div><figure><div class="pc-gaze" data-boxes="{json.dumps(boxes)}">'
        f'<img src="{picture}" alt="Where the model looked"><canvas></canvas><i></i></div>{note}</figure></div>'
    )


def comparison(paragraphs: Sequence[tuple[str, str | None]]) -> str:
    """Titled paragraphs side by side; None is one that is still being written."""
    cards = []
    for title, text in paragraphs:
        body = '<p class="pc-note pc-busy">Writing…</p>'
        if text is not None:
            own = words(text)
            counts = f"{len(own)} words · {len(set(own))} unique · {repeated_trigrams(own)} repeats"
            body = f'<p>{with_repeats(text)}</p><p class="pc-note">{counts}</p>'
        cards.append(f'<div class="pc-card"><b>{escape(title)}</b>{body}</div>')
    return (
        '<p class="pc-title">What each step does</p><p class="pc-note">Repeated trigrams are highlighted.</p>'
        f'<div class="pc-cards">{"".join(cards)}</div>'
    )


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _cell(sentence: ScoredSentence | None) -> str:
    if sentence is None:
        return "<td></td>"
    terms = [
        f"{name} {_number(value)}"
        for term, name in _TERMS.items()
        if (value := getattr(sentence, term)) is not None
    ]
    why = escape(f"“{sentence.text}” {sentence.verdict} [{', '.join(terms)}]")
    return (
        f'<td tabindex="0" data-why="{why}" title="{escape(sentence.verdict)}" class="{"pc-won" * sentence.selected}">'
        f"{escape(sentence.text)}<small>{'✓ ' * sentence.selected}{_number(sentence.score)}</small></td>"
    )


def grid(selection: Selection, method: str) -> str:
    at = {(s.candidate, s.position): s for s in selection.sentences}
    positions = range(1 + max((position for _, position in at), default=0))
    head = "".join(f"<th>Sentence {position + 1}</th>" for position in positions)
    rows = "".join(
        f"<tr><th>{candidate + 1}</th>{''.join(_cell(at.get((candidate, p))) for p in positions)}</tr>"
        for candidate in sorted({candidate for candidate, _ in at})
    )
    return (
        f'<p class="pc-note">Each row is a sampled paragraph, and winners are ticked. '
        f"{escape(METHODS[method].formula)}</p>"
        '<p class="pc-why" aria-live="polite">Pick a sentence to see why it won or lost.</p>'
        '<div class="pc-scroll"><table class="pc-grid"><thead><tr>'
        f"<th>¶</th>{head}</tr></thead><tbody>{rows}</tbody></table></div>"
    )


def table(selection: Selection) -> str:
    terms = [
        term for term in _TERMS if any(getattr(s, term) is not None for s in selection.sentences)
    ]
    names = ["¶", "Position", "Sentence", *(_TERMS[term] for term in terms), "Outcome"]
    rows = "".join(
        f'<tr class="{"pc-won" * s.selected}"><td>{s.candidate + 1}</td><td>{s.position + 1}</td>'
        f'<td class="pc-text">{escape(s.text)}</td>{"".join(f"<td>{_number(getattr(s, term))}</td>" for term in terms)}'
        f'<td class="pc-text">{escape(s.verdict)}</td></tr>'
        for s in sorted(selection.sentences, key=lambda s: (s.position, -(s.score or 0)))
    )
    head = "".join(f'<th tabindex="0">{name}</th>' for name in names)
    return (
        '<p class="pc-note">Pick a heading to sort. RS is computed only for sentences that could still win.</p>'
        '<div class="pc-scroll"><table class="pc-scores"><thead>'
        f"<tr>{head}</tr></thead><tbody>{rows}</tbody></table></div>"
    )
