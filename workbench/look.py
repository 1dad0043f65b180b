"""The navigation, colours and words that all pages share."""

from __future__ import annotations

from html import escape
from pathlib import Path

from PIL import Image

from core.formats.text import ngrams, words
from core.formats.thumbnails import as_address, thumbnail
from core.selection.markup import sentence_notes as sentence_notes
from core.selection.markup import terms_of as terms_of
from core.selection.markup import warning as warning
from workbench.context import context

STATIC = Path(__file__).with_name("static")
ACCENT = "#0d9488"
PALETTE = [ACCENT, "#d97706", "#6366f1", "#db2777", "#65a30d", "#0284c7", "#78716c"]
FONTS = ["system-ui", "-apple-system", "Segoe UI", "Roboto", "Helvetica", "Arial", "sans-serif"]
PAGES = {
    "Caption": "/caption/",
    "Explore": "/explore",
    "Compare": "/compare",
    "Batch": "/batch",
    "Train": "/train",
}

FIGURE_LABELS = {
    "words_per_paragraph": "Words",
    "repeated_trigrams": "Repeated trigrams",
    "shared_trigrams": "Shared trigrams",
    "unique_words_per_paragraph": "Unique words per paragraph",
    "unique_words": "Unique words in all",
}


def stylesheet() -> str:
    return (STATIC / "paracap.css").read_text(encoding="utf-8")


def script() -> str:
    """The Caption page's. Each file adds its part to the one object `paracap`."""
    parts = (file.read_text(encoding="utf-8") for file in sorted(STATIC.glob("caption/*.js")))
    return "window.paracap = {};\n" + "".join(parts)


def navigation(current: str) -> str:
    links = "".join(
        f'<a href="{address}" target="_self"{" aria-current=page" * (name == current)}>{name}</a>'
        for name, address in PAGES.items()
        if context.allow_files
    )
    return f'<nav class="pc-nav"><b>paracap</b>{links}</nav>'


def data_address(image: Image.Image, side: int) -> str:
    """A small copy inside the page itself, where no other visitor can ask for it."""
    return as_address(thumbnail(image, side))


def repeated_places(chunks: list[str]) -> set[int]:
    """Which of a paragraph's space-separated chunks lie in a trigram that has stood before."""
    tokens = [(place, word) for place, chunk in enumerate(chunks) for word in words(chunk)]
    seen, places = set(), set[int]()
    for trigram in ngrams(tokens, 3):
        if (key := tuple(word for _, word in trigram)) in seen:
            places.update(place for place, _ in trigram)
        seen.add(key)
    return places


def with_repeats(text: str) -> str:
    chunks = text.split()
    marked = repeated_places(chunks)
    html = " ".join(
        f"<mark>{escape(c)}</mark>" if place in marked else escape(c)
        for place, c in enumerate(chunks)
    )
    return html.replace("</mark> <mark>", " ")
