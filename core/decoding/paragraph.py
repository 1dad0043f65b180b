"""A hypothesis as text for people, and what the model did at each of its words."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from core.decoding.search import Hypothesis
from core.formats.text import as_paragraph, is_word
from core.models.base import Captioner


@dataclass(frozen=True)
class Word:
    text: str
    start: int  # in its paragraph's text
    attention: tuple[float, ...] | None  # one weight for each region, if the model has them
    displaced: str | None  # what the model would have written here without the penalty
    margin: float  # how far that led, in log-probability


@dataclass(frozen=True)
class Paragraph:
    text: str
    hypothesis: Hypothesis = field(repr=False)
    pieces: tuple[str, ...] = field(repr=False)  # of the written tokens
    rivals: tuple[str | None, ...] = field(repr=False)  # of the displaced ones

    @classmethod
    def of(cls, model: Captioner, hypothesis: Hypothesis) -> Paragraph:
        rivals = [
            None
            if token < 0
            else "(the end)"
            if token == model.end
            else model.pieces([token])[0].strip()
            for token in hypothesis.displaced
        ]
        pieces = model.pieces([token for token in hypothesis.tokens if token != model.end])
        return cls(
            as_paragraph(model.text(hypothesis.tokens)), hypothesis, tuple(pieces), tuple(rivals)
        )

    @property
    def words(self) -> tuple[Word, ...]:
        """Tidying changes only case, spaces and punctuation, so letters align tokens and text."""
        owners = [token for token, piece in enumerate(self.pieces) for c in piece if c.isalnum()]
        attention, found, letters = self.hypothesis.attention, [], 0
        for match in re.finditer(r"\S+", self.text):
            tokens = owners[letters : (letters := letters + sum(map(str.isalnum, match[0])))]
            if not (tokens and is_word(match[0])):
                continue
            hit = next((token for token in tokens if self.rivals[token] is not None), tokens[0])
            looked = None if attention is None else tuple(attention[tokens[0]].tolist())
            found.append(
                Word(
                    match[0], match.start(), looked, self.rivals[hit], self.hypothesis.margins[hit]
                )
            )
        return tuple(found)
