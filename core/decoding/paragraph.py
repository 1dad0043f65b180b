"""A hypothesis as text for people, and what the model did at each of its words."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from core.decoding.search import Hypothesis
from core.formats.text import as_paragraph, model_words


@dataclass(frozen=True)
class Word:
    text: str
    start: int  # in its paragraph's text
    attention: tuple[float, ...] | None  # one weight for each region, if the model has them
    displaced: str | None  # what the model would have written here without the penalty
    margin: float  # how far that led, in log-probability


def letters_of(text: str) -> str:
    return "".join(c.lower()[0] for c in text if c.isalnum())


class Speller(Protocol):
    """Turns tokens into text, as a captioner does."""

    end: int

    @property
    def spellings(self) -> Sequence[str]: ...

    def pieces(self, tokens: Sequence[int]) -> list[str]: ...

    def text(self, tokens: Sequence[int]) -> str: ...


@dataclass(frozen=True)
class Paragraph:
    """A source that gives no tokens fills only `text`."""

    text: str
    hypothesis: Hypothesis | None = field(default=None, repr=False)
    pieces: tuple[str, ...] = field(default=(), repr=False)  # of the written tokens
    rivals: tuple[str | None, ...] = field(default=(), repr=False)  # of the displaced ones

    @classmethod
    def of(
        cls,
        model: Speller,
        hypothesis: Hypothesis,
        start: str = "",
        opened: int = 0,
        tidy: Callable[[str], str] = as_paragraph,
    ) -> Paragraph:
        """The first `opened` tokens stand for `start`, which the model may be unable to spell."""
        rivals = [
            None
            if token < 0
            else "(the end)"
            if token == model.end
            else model.pieces([token])[0].strip()
            for token in hypothesis.displaced
        ]
        pieces = model.pieces([token for token in hypothesis.tokens if token != model.end])
        if letters_of("".join(pieces[:opened])) != letters_of(start):
            typed = [*model_words(start), *[""] * opened]
            pieces[:opened] = typed[:opened]
        text = tidy(start + model.text(hypothesis.tokens[opened:]))
        return cls(text, hypothesis, tuple(pieces), tuple(rivals))

    @property
    def words(self) -> tuple[Word, ...]:
        """Letters align tokens and text. A word that the tokens do not spell has no trace."""
        owners = [token for token, piece in enumerate(self.pieces) for c in piece if c.isalnum()]
        spelt, found, read = letters_of("".join(self.pieces)), [], 0
        for match in re.finditer(r"\S+", self.text):
            if not (letters := letters_of(match[0])):
                continue
            word = Word(match[0], match.start(), None, None, 0.0)
            if self.hypothesis and (place := spelt.find(letters, read)) >= 0:
                read = place + len(letters)
                tokens, attention = owners[place:read], self.hypothesis.attention
                hit = next((t for t in tokens if self.rivals[t] is not None), tokens[0])
                word = replace(
                    word,
                    attention=None if attention is None else tuple(attention[tokens[0]].tolist()),
                    displaced=self.rivals[hit],
                    margin=self.hypothesis.margins[hit],
                )
            found.append(word)
        return tuple(found)
