"""What a selector reads and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from core.selection.wmd import WordMover

Relatedness = Callable[
    [str], float
]  # a sentence's RS for the photo at hand; slow, so ask sparingly

DOUBTFUL = 0.4  # RS under which pages mark a sentence


@dataclass(frozen=True)
class Sentence:
    candidate: int
    position: int
    text: str
    words: tuple[str, ...]
    ls: float | None = None


@dataclass(frozen=True)
class Pool:
    """All candidate sentences, paragraph by paragraph."""

    sentences: Sequence[Sentence]
    mover: WordMover


@dataclass(frozen=True)
class ScoredSentence:
    """A sentence at one step of a selection. A term that was not computed is None."""

    candidate: int
    position: int
    text: str
    ls: float | None = None
    ds: float | None = None
    lp: float | None = None
    rs: float | None = None
    agreement: float | None = None
    score: float | None = None
    selected: bool = False
    verdict: str = ""  # why it won or lost


@dataclass(frozen=True)
class Selection:
    chosen: tuple[ScoredSentence, ...]  # in the paragraph's order
    sentences: tuple[ScoredSentence, ...]  # each once, at the step where it won or last competed
    steps: tuple[tuple[ScoredSentence, ...], ...]  # the rivals of each step

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.chosen)
