"""What a source is asked for."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from core.decoding.ban import Ban, holds_banned, without_banned
from core.decoding.choosers import Beams, Chooser, Greedy, Sampler
from core.decoding.paragraph import Speller
from core.decoding.search import Filters, Steering
from core.formats.text import clean, sentences
from core.settings import Settings
from core.support.errors import SettingError


@dataclass(frozen=True)
class Request:
    """The settings that sources read, and no others."""

    filters: Filters
    beams: int = 0
    samples: int = 0  # none: the one likeliest paragraph
    seed: int = 0
    top_p: float = 1.0
    prompt: str = field(default="", repr=False)  # empty: the model's own
    start_with: str = field(default="", repr=False)
    ban: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, settings: Settings) -> Request:
        filters = Filters(settings.alpha, 1.0, max(settings.min_tokens, 1), settings.max_tokens)
        ban = tuple(sorted({clean(word).lower() for word in settings.ban} - {""}))
        start = clean(settings.start_with)
        if holds_banned(start, ban):
            raise SettingError(f"start_with holds a banned word: {start!r}")
        plain = cls(filters, prompt=settings.prompt.strip(), start_with=start, ban=ban)
        if settings.method in ("greedy", "beam"):
            return replace(plain, beams=settings.beams if settings.method == "beam" else 0)
        return replace(
            plain,
            filters=replace(filters, temperature=settings.temperature),
            samples=1 if settings.method == "sample" else settings.candidates,
            seed=settings.seed,
            top_p=settings.top_p,
        )

    @property
    def count(self) -> int:
        """Of the paragraphs that it asks for."""
        return self.samples or 1

    @property
    def temperature(self) -> float:
        """0 where nothing is sampled."""
        return self.filters.temperature if self.samples else 0.0

    @property
    def max_tokens(self) -> int:
        return self.filters.max_tokens

    @property
    def seeds(self) -> Sequence[tuple[int, int] | None]:
        """One for each of its paragraphs; None if that is not sampled."""
        return [(self.seed, sample) for sample in range(self.samples)] or [None]

    @property
    def steering(self) -> tuple[str, str, tuple[str, ...]]:
        return self.prompt, self.start_with, self.ban

    def allowed(self, text: str) -> str:
        """A paragraph without its sentences with banned words; nothing if that costs its start."""
        kept, opening = without_banned(text, self.ban), len(sentences(self.start_with))
        return kept if sentences(kept)[:opening] == sentences(text)[:opening] else ""

    @property
    def kind(self) -> Hashable:
        """Requests of one kind can share a search."""
        return self.filters.lengths, self.beams, self.top_p, self.steering

    @property
    def identity(self) -> str:
        """Without steering, spelled as in the names of the journals that users have on disk."""
        return f"_{self!r}" + (repr(self.steering) if any(self.steering) else "")


def chooser_for(requests: Sequence[Request], photos: int, end: int) -> Chooser:
    """For one search, photo by photo, over requests of one kind."""
    first, seeds = requests[0], [seed for request in requests for seed in request.seeds]
    if any(seeds):
        return Sampler(seeds * photos, first.max_tokens, first.top_p)
    return Beams(first.beams, end) if first.beams else Greedy()


def steering_for(request: Request, opening: Sequence[int], speller: Speller) -> Steering:
    """`opening` spells its `start_with`."""
    if not (opening or request.ban):
        return Steering()
    return Steering(tuple(opening), Ban(request.ban, speller.spellings, speller.text))
