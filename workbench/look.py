"""The navigation, colours and words that all pages share."""

from __future__ import annotations

import base64
import io
from html import escape
from pathlib import Path

from PIL import Image

from core.formats.text import ngrams, words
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

LABELS = {
    "alpha": "α (trigram penalty)",
    "threshold": "Threshold",
    "mml": "MML",
    "candidates": "Candidates",
    "temperature": "Temperature",
    "relatedness": "Relatedness weight",
    "words": "Consensus length",
    "ls": "LS",
    "ds": "DS",
    "lp": "LP",
    "rs": "RS",
    "words_per_paragraph": "Words",
    "repeated_trigrams": "Repeated trigrams",
    "shared_trigrams": "Shared trigrams",
    "unique_words_per_paragraph": "Unique words per paragraph",
    "unique_words": "Unique words in all",
}
# The useful part of each setting's range: least, most, step.
SLIDERS: dict[str, tuple[float, float, float]] = {
    "alpha": (0.0, 10.0, 0.25),
    "threshold": (0.0, 5.0, 0.05),
    "mml": (0.0, 30.0, 1.0),
    "candidates": (1, 30, 1),
    "temperature": (0.1, 1.5, 0.05),
    "relatedness": (0.0, 3.0, 0.25),
    "words": (10, 150, 1),
}


def stylesheet() -> str:
    return (STATIC / "paracap.css").read_text(encoding="utf-8")


def navigation(current: str) -> str:
    links = "".join(
        f'<a href="{address}" target="_self"{" aria-current=page" * (name == current)}>{name}</a>'
        for name, address in PAGES.items()
        if context.allow_files
    )
    return f'<nav class="pc-nav"><b>paracap</b>{links}</nav>'


def data_address(image: Image.Image, side: int) -> str:
    """A small copy inside the page itself, where no other visitor can ask for it."""
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(buffer, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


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
