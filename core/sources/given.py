"""Text that another system wrote: a caller's list, a file, or what a user's function returns."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

from core.datasets.subjects import Subject
from core.decoding.paragraph import Paragraph
from core.formats.text import as_sentence, is_finished, is_word, sentences, stop_words
from core.sources.base import Abilities, Listener, Source
from core.sources.registry import OUTSIDE_DEFAULTS
from core.sources.request import Request
from core.support.errors import ParacapError, SettingError, first_line
from core.support.plugins import code_digest
from core.support.storage import digest_of


@cache
def _markdown() -> MarkdownIt:
    """Indented text is still text, and so is anything in angle brackets."""
    return MarkdownIt("commonmark", {"html": False}).disable("code").enable("table")


def plain(text: str) -> str:
    """Prose without its Markdown. Headings, tables and lines that announce a list are left out."""
    if re.fullmatch(r"\s*\d{3,}[.)] [^\n]*", text):  # a year, and no list
        return text.strip()
    tokens, blocks = _markdown().parse(text), []
    for index, token in enumerate(tokens):
        if token.type == "fence":
            blocks.append(plain(token.content))
        elif token.type == "inline" and tokens[index - 1].type == "paragraph_open":
            parts = [part for part in token.children or () if part.type != "image"]
            is_bold = re.fullmatch(r"\*\*[^*]*[^*.!?]\*\*", token.content)
            if not (
                is_bold and tokens[index - 1].level == 0 and index + 2 < len(tokens)
            ):  # a title
                blocks.append("".join(" " if "break" in p.type else p.content for p in parts))
    if len(blocks) > 1:  # a list's items lack full stops; the last may have been cut off
        blocks[:-1] = [as_sentence(_unannounced(block)) for block in blocks[:-1]]
    return " ".join(filter(is_word, blocks)).replace("**", "")


def _unannounced(block: str) -> str:
    """Without "Sure! Here is what I see:"."""
    if not block.rstrip().endswith(":"):
        return block
    return " ".join(part for part in sentences(block)[:-1] if len(part.split()) > 2)


def _after(text: str, start: str) -> str | None:
    """What follows `start`, if the text opens with those words."""
    edge = r"(?!\w)" if start[-1:].isalnum() else ""
    found = re.match(re.escape(start) + edge, text, re.IGNORECASE)
    return text[found.end() :] if found else None


def begun(text: str, start: str) -> str:
    """The text, opening with `start`, whether or not its writer repeated those words."""
    if (rest := _after(text, start)) is not None:
        return start + rest
    if not is_finished(start) and text.split()[0].lower() in stop_words() - {"i"}:
        text = text[0].lower() + text[1:]
    return f"{start} {text}"


def given_paragraphs(texts: Sequence[str]) -> tuple[Paragraph, ...]:
    return tuple(Paragraph(plain(text)) for text in texts)


def _finished(texts: Sequence[str], request: Request, name: str) -> list[Paragraph]:
    """Finished text cannot be continued, so `start_with` picks the paragraphs that begin so."""
    start, found = request.start_with, [own for own in given_paragraphs(texts) if is_word(own.text)]
    if not found:
        raise ParacapError(f"{name} gave no paragraph")
    found = [own for own in found if _after(own.text, start) is not None]
    if not found:
        raise ParacapError(f"{name} gave no paragraph that starts with {start!r}")
    return [Paragraph(begun(own.text, start)) for own in found]


class FileSource(Source):
    """The same paragraphs for every photo."""

    def __init__(self, revision: tuple[str, bytes], device: object) -> None:
        self._name, content = revision
        super().__init__(digest_of(content), digest_of(content), Abilities(), OUTSIDE_DEFAULTS)
        self._lines = content.decode("utf-8-sig", "replace").splitlines()

    @staticmethod
    def locate(name: str, base_url: str | None) -> tuple[str, bytes]:
        try:
            return name, Path(name).expanduser().read_bytes()
        except OSError as error:
            raise ParacapError(f"{name}: cannot be read ({first_line(error)})") from error

    def paragraphs(
        self, subject: Subject, request: Request, on_text: Listener | None = None
    ) -> Sequence[Paragraph]:
        return _finished(self._lines, request, self._name)


class FunctionSource(Source):
    """What `register_source` makes of a function."""

    def __init__(
        self, name: str, model: str, function: Callable[..., Any], abilities: Abilities
    ) -> None:
        takes_model = "model" in inspect.signature(function).parameters
        if model and not takes_model:
            raise SettingError(f"{name}:{model}: the source {name} takes no model's name")
        identity = f"{name}:{model}:{code_digest(function)}"
        super().__init__(identity, identity, abilities, OUTSIDE_DEFAULTS)
        self._name, self._function = name, function
        self._options = {"model": model} if takes_model else {}

    def paragraphs(
        self, subject: Subject, request: Request, on_text: Listener | None = None
    ) -> Sequence[Paragraph]:
        photo, who = subject.image(), f"{subject.name}: the source {self._name}"
        try:
            texts = self._function(photo, request, **self._options)
        except Exception as error:  # the user's own code
            raise ParacapError(f"{who} failed ({first_line(error)})") from error
        texts = [texts] if isinstance(texts, str) else texts
        if not isinstance(texts, list | tuple) or not all(isinstance(t, str) for t in texts):
            raise ParacapError(f"{who} must return a list of paragraphs; got {texts!r:.60}")
        return _finished(texts, request, who)
