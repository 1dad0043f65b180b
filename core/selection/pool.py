"""What a selector reads: the candidates' sentences, their distances, and any term on request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from core.formats import text
from core.selection.results import ScoredSentence
from core.selection.terms import Rating
from core.support import limits
from core.support.errors import ParacapError

if TYPE_CHECKING:
    from core.selection.wmd import WordMover


@dataclass(frozen=True)
class Sentence:
    candidate: int
    position: int
    text: str
    words: tuple[str, ...]
    ls: float | None = None
    whole: int | None = None  # the place of the sentence that this one was cut from


@dataclass(frozen=True)
class Pool:
    """All candidate sentences, paragraph by paragraph. A sentence's place is its index here."""

    sentences: Sequence[Sentence]
    mover_of: Callable[[tuple[tuple[str, ...], ...]], WordMover]  # of these sentences' words
    rater: Callable[[str, Sequence[str], Sequence[str]], Sequence[Rating]]

    @cached_property
    def mover(self) -> WordMover:
        """Word mover's distances between places."""
        return self.mover_of(tuple(sentence.words for sentence in self.sentences))

    def ratings(
        self, term: str, texts: Sequence[str] | None = None, chosen: Sequence[str] = ()
    ) -> Sequence[Rating]:
        """A term for any texts, or for every sentence. Cached; the new ones go in one batch."""
        return self.rater(
            term, [s.text for s in self.sentences] if texts is None else texts, chosen
        )

    def rate(
        self, term: str, texts: Sequence[str] | None = None, chosen: Sequence[str] = ()
    ) -> list[float]:
        return [rating.value for rating in self.ratings(term, texts, chosen)]

    def row(
        self, place: int, score: float | None = None, **terms: float | Rating | None
    ) -> ScoredSentence:
        """The sentence at this place with its LS, ready to compete."""
        one = self.sentences[place]
        whole = None if one.whole is None else self.sentences[one.whole].text
        row = ScoredSentence(one.candidate, one.position, one.text, score=score, cut_from=whole)
        return row.with_terms(**{"ls": one.ls} | terms)

    def with_cuts(self, cuts: Iterable[tuple[int, str]]) -> Pool:
        """A pool that also holds, at its end, these shorter texts of the sentences at these places."""
        new = [
            replace(self.sentences[place], text=cut, words=text.words(cut), whole=place)
            for place, cut in cuts
        ]
        if any(sentence.ls is not None for sentence in new):
            scores = self.rate("ls", [sentence.text for sentence in new])
            new = [replace(one, ls=ls) for one, ls in zip(new, scores, strict=True)]
        return replace(self, sentences=[*self.sentences, *new])


def sentences_of(paragraph: str, start_with: str = "") -> list[str]:
    """The sentences that `start_with` reaches into count as one, so that they stay together."""
    parts = [text.as_sentence(sentence) for sentence in text.sentences(paragraph)]
    lead = len(text.sentences(start_with))
    return [" ".join(parts[:lead]), *parts[lead:]] if parts and lead > 1 else parts


def check_size(paragraphs: Sequence[str]) -> None:
    if len(paragraphs) > limits.CANDIDATES:
        raise ParacapError(
            f"{len(paragraphs)} candidates are more than the limit of {limits.CANDIDATES}"
        )
    if sum(map(len, paragraphs)) > 100 * limits.CANDIDATE_SENTENCES:
        raise ParacapError(
            f"the candidates are longer than the limit of {100 * limits.CANDIDATE_SENTENCES:,} characters"
        )


def split(paragraphs: Sequence[str], start_with: str = "") -> list[Sentence]:
    check_size(paragraphs)
    found = [
        Sentence(candidate, position, sentence, text.words(sentence))
        for candidate, paragraph in enumerate(paragraphs)
        for position, sentence in enumerate(sentences_of(paragraph, start_with))
    ]
    if len(found) > limits.CANDIDATE_SENTENCES:
        raise ParacapError(
            f"{len(found)} sentences are more than the limit of {limits.CANDIDATE_SENTENCES}"
        )
    for sentence in found:
        if len(sentence.words) > limits.SENTENCE_WORDS:
            raise ParacapError(
                f"candidate {sentence.candidate + 1} has a sentence over the limit of {limits.SENTENCE_WORDS} words"
            )
    if (count := len({word for one in found for word in one.words})) > limits.CANDIDATE_WORDS:
        raise ParacapError(
            f"the candidates hold {count:,} different words, more than the limit of {limits.CANDIDATE_WORDS:,}"
        )
    return found
