"""What the pipeline needs of a source. It never asks which one it has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from core.support.journal import Journal

if TYPE_CHECKING:
    from core.datasets.subjects import Subject
    from core.decoding.paragraph import Paragraph
    from core.models.base import Captioner
    from core.sources.request import Request

DEFAULT_PROMPT = "Describe this image in one paragraph."
QUESTION = 'Is this sentence true of the image? "{}" Answer yes or no.'

Defaults = Mapping[str, Mapping[str, Any]]  # settings for "all" methods, or for one
Listener = Callable[[str], None]  # hears one paragraph as it grows, and may raise to cancel
Written = dict[tuple[str, "Request"], tuple["Paragraph", ...]]  # by a subject's digest


@dataclass(frozen=True)
class Abilities:
    """What a source adds to plain paragraphs."""

    tokens: bool = False  # it writes token by token here: min_tokens, beams, displaced words
    attention: bool = False  # each word has a weight for each region
    alpha: bool = False  # the trigram penalty acts
    streaming: bool = False  # it is slow, and reports a paragraph as it grows
    prompt: bool = False  # it takes an instruction


@dataclass(eq=False)
class Source(ABC):
    identity: str  # all that its paragraphs depend on, beside the photo and the request
    revision: Hashable  # changes when its files or its address do
    abilities: Abilities
    defaults: Defaults = field(default_factory=dict)
    # Only our own checkpoints have these:
    model: Captioner | None = None
    encoder: str | None = None  # of the features that it reads
    seen: frozenset[str] = frozenset()  # fingerprints of what it was trained on
    lexicon: Sequence[str] = ()  # all the words that it can write, if they are a closed list
    shares_searches: bool = False  # several requests cost little more than one, and change nothing

    @abstractmethod
    def paragraphs(
        self, subject: Subject, request: Request, on_text: Listener | None = None
    ) -> Sequence[Paragraph]:
        """At least one. A ParacapError fails this photo alone."""

    def write(
        self, subjects: Sequence[Subject], requests: Sequence[Request], on_text: Listener | None
    ) -> Written:
        """Each subject's paragraphs under each of the requests, which are of one kind."""
        return {
            (subject.digest, request): tuple(self.paragraphs(subject, request, on_text))
            for subject in subjects
            for request in requests
        }

    def batch_size(self, request: Request) -> int:
        """Photos that are best written together."""
        return 1

    def journal(self, folder: Path, request: Request) -> Journal:
        """Where a data set keeps its candidates."""
        return Journal(folder, f"{self.identity} {request.identity}")
