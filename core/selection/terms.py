"""The numbers that a sentence can have. Records, pages and explanations read these declarations."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from core.settings import METHODS, Settings
from core.support.errors import ParacapError, SettingError
from core.support.plugins import code_digest, failure, summary_of
from core.support.registry import Registry

if TYPE_CHECKING:
    import torch

    from core.datasets.subjects import Subject

F = TypeVar("F", bound=Callable[..., Any])

COSTS = ("cheap", "costly")  # pages show a costly number only once it is asked for
_RECORD = "candidate position text score selected verdict doubtful cut_from terms".split()


class Rating(NamedTuple):
    value: float
    doubtful: tuple[str, ...] = ()  # the words that lowered it, if the term can tell


@dataclass(frozen=True)
class Context:
    """All that a term may read beside the sentences."""

    subject: Subject | None
    settings: Settings
    device: torch.device
    base_url: str | None = None  # of the chat server that the operator named
    chosen: tuple[str, ...] = ()  # given only to a term that `reads_chosen`


Asked = tuple[Sequence[str], Context]


@dataclass(frozen=True)
class Term:
    """`rate` gets, in one call, every text that has no cached rating for this photo."""

    name: str
    label: str
    help: str
    weakness: str = ""  # of a sentence that loses by it
    low: float = 0
    high: float = math.inf
    cost: str = "cheap"
    settings: tuple[str, ...] = ()  # those that it reads
    # None for a term that only a selector can work out, from its own state.
    rate: Callable[[Sequence[str], Context], Sequence[float | Rating]] | None = None
    version: Callable[[Settings], Hashable] | None = None  # of a model behind it, for caches
    needs_photo: bool = False
    reads_chosen: bool = False
    # As `rate`, for several photos in one pass.
    rate_together: Callable[[Sequence[Asked]], Sequence[Sequence[Rating]]] | None = None
    switch: str = ""  # the setting that turns it on, where that is not `terms`

    @property
    def is_weighable(self) -> bool:
        """Whether the setting `terms` can multiply it into a score."""
        return self.rate is not None and not self.switch

    def identity(self, settings: Settings) -> Hashable:
        """What its ratings depend on, beside the photo and the text."""
        own = tuple(getattr(settings, name) for name in self.settings)
        return self.name, own, self.version(settings) if self.version else None

    def ratings(self, texts: Sequence[str], context: Context) -> list[Rating]:
        if self.rate is None:
            raise SettingError(f"{self.label} comes from a selector, and cannot be asked for")
        if self.needs_photo and context.subject is None:
            raise SettingError(f"{self.switch or self.name} needs the photo")
        return self._checked(texts, self.rate(texts, context))

    def ratings_together(self, asked: Sequence[Asked]) -> list[list[Rating]]:
        if self.rate_together is None or len(asked) < 2:
            return [self.ratings(*one) for one in asked]
        found = zip(asked, self.rate_together(asked), strict=True)
        return [self._checked(texts, given) for (texts, _), given in found]

    def _checked(self, texts: Sequence[str], given: Sequence[float | Rating]) -> list[Rating]:
        found = [r if isinstance(r, Rating) else Rating(r) for r in given]
        if len(found) != len(texts):
            raise ParacapError(
                f"the term {self.name} gave {len(found)} numbers for {len(texts)} sentences"
            )
        for text, (value, _) in zip(texts, found, strict=True):
            if not (math.isfinite(value) and self.low <= value <= self.high):
                allowed = "or more" if self.high == math.inf else f"to {self.high:g}"
                raise ParacapError(
                    f"the term {self.name} must give {self.low:g} {allowed}; "
                    f"it gave {value:g} for {text!r}"
                )
        return found


TERMS: Registry[Term] = Registry("term")


def add_term(term: Term, by: object = None) -> Term:
    if term.name in _RECORD:
        raise SettingError(f"a term cannot be named {term.name!r}: the record has such a field")
    if term.cost not in COSTS or not 0 <= term.low < term.high:
        raise SettingError(
            f"the term {term.name} needs a range of numbers from 0 up, and a cost: {' or '.join(COSTS)}"
        )
    return TERMS.add(term.name, term, by)


def register_term(
    name: str,
    *,
    label: str = "",
    help: str = "",
    range: tuple[float, float] = (0, math.inf),
    cost: str = "cheap",
) -> Callable[[F], F]:
    """Decorates `function(photo, sentences)`, which returns a number for each sentence.

    `photo` is a Pillow image or None. A parameter `chosen` gets the sentences chosen so far.
    """

    def register(function: F) -> F:
        reads_chosen = "chosen" in inspect.signature(function).parameters

        def rate(texts: Sequence[str], context: Context) -> list[float]:
            photo = None
            with suppress(ParacapError):  # a data set may hold features without their photos
                photo = context.subject.image().copy() if context.subject else None
            more = {"chosen": list(context.chosen)} if reads_chosen else {}
            try:
                return [float(value) for value in function(photo, list(texts), **more)]
            except Exception as error:
                raise ParacapError(f"the term {name} failed ({failure(error)})") from error

        about, code = help or summary_of(function), code_digest(function)
        term = Term(name, label or name, about, "", *range, cost, (), rate, lambda settings: code)
        add_term(replace(term, reads_chosen=reads_chosen), function)
        return function

    return register


def terms_in_use(settings: Settings) -> list[Term]:
    """The method's own that are switched on, then those that `terms` adds."""
    method, weighable = METHODS[settings.method], [t.name for t in TERMS.values() if t.is_weighable]
    for name in settings.terms:
        if name in weighable:
            continue
        if name in TERMS:
            switch = TERMS[name].switch
            hint = f"; its setting is {switch}" if switch else ""
            raise SettingError(f"the term {name} takes no exponent{hint}")
        known = f"choose among {', '.join(weighable)}, or " if weighable else ""
        raise SettingError(f"unknown term {name!r}; {known}load the plugin that adds it")
    names = dict.fromkeys([*method.terms, *(settings.terms if method.choose else ())])
    terms = [TERMS[name] for name in names]
    return [term for term in terms if not term.switch or getattr(settings, term.switch)]


def _language(texts: Sequence[str], context: Context) -> Sequence[float]:
    from core.selection.raters import language_scores  # loads torch

    return language_scores(texts, context.settings, context.device)


def _relatedness(texts: Sequence[str], context: Context) -> Sequence[float]:
    from core.selection.raters import relatedness_scores

    assert context.subject
    return relatedness_scores(texts, context.subject, context.settings, context.device)


def _revision(setting: str, kind: str) -> Callable[[Settings], Hashable]:
    def revision(settings: Settings) -> Hashable:
        from core.models.checkpoint import revision_of

        return revision_of(getattr(settings, setting), [kind])

    return revision


for _term in (
    Term(
        "ls",
        "LS",
        "Language score: how well it reads.",
        "it reads worse",
        high=1,
        settings=("language",),
        rate=_language,
        version=_revision("language", "language"),
        switch="ls",
    ),
    Term(
        "ds",
        "DS",
        "Dissimilarity score: its word mover's distance from the chosen sentences.",
        "it adds less that is new",
        settings=("vectors", "solver"),
        switch="ds",
    ),
    Term(
        "lp",
        "LP",
        "Length penalty: under 1 for a short sentence.",
        "it is short",
        high=1,
        settings=("mml",),
        switch="lp",
    ),
    Term(
        "rs",
        "RS",
        "Relatedness score: how well it fits the photo.",
        "it fits the photo less",
        high=1,
        cost="costly",
        settings=("scorer",),
        rate=_relatedness,
        version=_revision("scorer", "relatedness"),
        needs_photo=True,
        switch="relatedness",
    ),
    Term(
        "agreement",
        "Agreement",
        "The other samples' n-grams that it newly matches, per word.",
        "the other samples back it less",
    ),
):
    add_term(_term)
