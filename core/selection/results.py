"""What a selector returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from core.selection.terms import TERMS, Rating
from core.support.options import Weights

if TYPE_CHECKING:
    from core.selection.contest import Formula

DOUBTFUL = 0.4  # RS under which pages mark a sentence


@dataclass(frozen=True)
class ScoredSentence:
    """A sentence at one step of a selection.

    Each registered term is an attribute, such as `ls`. It is None where it was not computed.
    """

    candidate: int
    position: int
    text: str
    terms: Mapping[str, float] = Weights()
    score: float | None = None
    selected: bool = False
    verdict: str = ""  # why it won or lost
    doubtful: tuple[str, ...] = ()  # words that a term doubts
    cut_from: str | None = None  # the candidate's whole sentence, if this is a shorter version

    def __getattr__(self, name: str) -> Any:
        if name not in TERMS:
            raise AttributeError(f"a sentence has no attribute or term {name!r}")
        return self.terms.get(name)

    def with_terms(self, **values: float | Rating | None) -> ScoredSentence:
        """The score stays as it is."""
        ratings = {
            name: value if isinstance(value, Rating) else Rating(value)
            for name, value in values.items()
            if value is not None
        }
        doubts = [word for rating in ratings.values() for word in rating.doubtful]
        return replace(
            self,
            terms=Weights({**self.terms, **{name: one.value for name, one in ratings.items()}}),
            doubtful=tuple(dict.fromkeys([*self.doubtful, *doubts])),
        )

    def record(self) -> dict[str, Any]:
        return {
            "candidate": self.candidate,
            "position": self.position,
            "text": self.text,
            **{name: self.terms.get(name) for name in TERMS},
            "score": self.score,
            "selected": self.selected,
            "verdict": self.verdict,
            "doubtful": list(self.doubtful),
            "cut_from": self.cut_from,
        }


@dataclass(frozen=True)
class Selection:
    chosen: tuple[ScoredSentence, ...]  # in the paragraph's order
    sentences: tuple[ScoredSentence, ...]  # each once, at the step where it won or last competed
    steps: tuple[tuple[ScoredSentence, ...], ...]  # the rivals of each step
    warnings: tuple[str, ...] = ()  # for the reader of the paragraph, a line each
    formula: Formula | None = field(default=None, compare=False)  # of the scores, if there are any
    threshold: float | None = None  # the score that each step after the first asked for

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.chosen)

    def changed(self, change: Callable[[ScoredSentence], ScoredSentence]) -> Selection:
        """With `change` made to every sentence; one that it unselects leaves the paragraph."""
        return replace(
            self,
            chosen=tuple(row for row in map(change, self.chosen) if row.selected),
            sentences=tuple(map(change, self.sentences)),
            steps=tuple(tuple(map(change, step)) for step in self.steps),
        )
