"""The truth check on its own, for any system's sentences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from core.datasets.subjects import PhotoSubject
from core.formats.photos import Photo, PhotoSource, load_photo
from core.formats.text import as_sentence, is_word, words
from core.kernels.devices import pick_device
from core.selection.engine import load_engine
from core.selection.terms import TERMS, Rating
from core.selection.truth import is_outside
from core.settings import Settings
from core.sources.writer import load_writer
from core.support import limits
from core.support.errors import ParacapError, SettingError

_TOGETHER = 256  # sentences of a photo, whose states are all held at once


class Checker:
    """Refuses an unknown name at once. `identity` is all that its ratings depend on."""

    def __init__(
        self, name: str | Path | None = None, device: str | None = None, base_url: str | None = None
    ) -> None:
        given = str(name) if isinstance(name, Path) else name
        self._settings, self.device = Settings().updated({"checker": given}), pick_device(device)
        self._engine, self.name = load_engine(self.device, base_url), self._settings.checker
        self.identity = (
            load_writer(self.name, self.device, base_url).source.identity
            if is_outside(self.name)
            else TERMS["truth"].identity(self._settings)
        )

    def rate(self, photo: Photo, sentences: Sequence[str]) -> list[Rating]:
        return self.rate_many([(photo, sentences)])[0]

    def rate_many(self, photos: Sequence[tuple[Photo, Sequence[str]]]) -> list[list[Rating]]:
        """Each sentence is read as a selector reads it: with a capital and a full stop."""
        for _, sentences in photos:
            _check_size(sentences)
        asked = [([*map(as_sentence, own)], PhotoSubject.of(p, self.device)) for p, own in photos]
        found: list[list[Rating]] = [[] for _ in asked]
        for start in range(0, max((len(texts) for texts, _ in asked), default=0), _TOGETHER):
            some = [(texts[start : start + _TOGETHER], subject) for texts, subject in asked]
            rated = self._engine.ratings_together("truth", some, self._settings)
            found = [[*before, *new] for before, new in zip(found, rated, strict=True)]
        return found


def _check_size(sentences: Sequence[str]) -> None:
    if len(sentences) > limits.CANDIDATE_SENTENCES:
        raise ParacapError(
            f"{len(sentences)} sentences are more than the limit of {limits.CANDIDATE_SENTENCES}"
        )
    most = limits.SENTENCE_WORDS
    for number, sentence in enumerate(sentences, 1):
        if len(sentence) > 100 * most or len(words(sentence)) > most:
            raise ParacapError(f"sentence {number} is longer than the limit of {most} words")


def check(
    photo: PhotoSource,
    sentences: Sequence[str],
    *,
    checker: str | Path | None = None,
    device: str | None = None,
    base_url: str | None = None,
) -> list[float]:
    """For each sentence, the probability that it is true of the photo."""
    if isinstance(sentences, str):
        raise SettingError("sentences must be a list, not one string")
    if not isinstance(sentences, Iterable):
        raise SettingError(f"sentences must be a list; got {sentences!r}")
    texts = list(sentences)
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str) or not is_word(text):
            raise SettingError(
                f"sentence {number} must be text with a word in it; got {text!r:.60}"
            )
    ratings = Checker(checker, device, base_url).rate(load_photo(photo), texts)
    return [rating.value for rating in ratings]
