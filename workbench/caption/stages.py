"""What the Caption page shows, stage by stage, so that the paragraph never waits for the rest."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cachetools import LRUCache, cached

from core.datasets.subjects import PhotoSubject
from core.formats.photos import Photo
from core.formats.text import as_sentence, sentences
from core.pipeline import Caption, Pipeline
from core.selection.selectors import settings_read
from core.settings import METHODS, SELECTORS, Settings
from core.sources.registry import abilities_of
from core.support.errors import ParacapError
from workbench.caption import views
from workbench.controls import Control, steering
from workbench.look import data_address

PANELS = ("headline", "comparison", "grid", "table", "status")
_PAPER = "select"  # the method of the last card
_PAPER_ONLY = {"relatedness": 0, "terms": {}}  # without what we added to it
_DRAFT_EVERY = 0.25  # seconds; each update takes processor time from the search
_LOOK_EVERY, _SLOW_AFTER = 0.05, 0.6
Update = dict[str, str]  # HTML by panel
Show = Callable[[Update], None]


class Superseded(Exception):
    """The visitor has asked for something else."""


def alone(headline: str) -> Update:
    return dict.fromkeys(PANELS, "") | {"headline": headline}


def _has_paper_card(model: str, method: str) -> bool:
    """An outside server is asked for no candidates that the paragraph does not need."""
    return method in SELECTORS or abilities_of(model).tokens


def is_on_show(control: Control, model: str, method: str) -> bool:
    """Whether the paragraph reads it, or else the card of the paper's selection."""
    on_card = control.setting in settings_read(_PAPER) and control.setting not in _PAPER_ONLY
    return control.is_offered(method) or (on_card and _has_paper_card(model, method))


@cached(LRUCache(64), key=lambda photo: photo.digest, lock=threading.Lock())
def _picture(photo: Photo) -> str:
    return data_address(photo.image, 400)


@dataclass
class Stages:
    """`show` may raise Superseded. Both stages lean on the pipeline's caches."""

    pipeline: Pipeline
    photo: Photo
    settings: Settings
    caption: Caption = field(init=False)  # the last that was shown
    _cards: dict[Settings, Caption | ParacapError] = field(default_factory=dict)

    def first(self, show: Show) -> None:
        """The paragraph, and then the panels that need no other search."""
        source, can = self.pipeline.source, self.pipeline.source.abilities
        show({})  # after the model has loaded, and again before its search: is this still wanted?
        if source.encoder and not self._is_written(self.settings):
            self._subject.features(source.encoder)
            show({})
        if can.tokens and not can.streaming:  # a few more rows cost such a model next to nothing
            variants = [self.settings, *self._columns.values()]
            with suppress(ParacapError):  # a card's fault shows on that card
                self.pipeline.write_ahead(self._subject, variants, lambda text: show({}))
        elif not self._is_written(self.settings):
            self._draft(show)
        show({})
        caption = self.caption = self._run(self.settings, show)
        show(self._headline(caption) | self._explanation(caption, show))
        show(self._comparison(show))

    def rest(self, show: Show) -> None:
        """What may come later, and must never hold up a slider: slow cards, and the doubts of RS."""
        caption, engine = self.caption, self.pipeline.engine
        for settings in self._columns.values():
            if settings not in self._cards:
                self._card(settings, show, may_search=True)
                show(self._comparison(show) | self._explanation(caption, show))
        has_no_doubts = all(part.rs is None and part.truth is None for part in caption.parts)
        if caption.selection and has_no_doubts and "rs" in METHODS[self.settings.method].terms:
            rated = engine.with_term(
                "rs", caption.selection, self.settings, self._subject, lambda *place: show({})
            )
            caption = self.caption = replace(caption, selection=rated, parts=rated.chosen)
            show(self._headline(caption) | self._explanation(caption, show))
        engine.look_up(self.pipeline.source.lexicon, lambda *place: show({}))

    @property
    def _subject(self) -> PhotoSubject:
        return PhotoSubject.of(self.photo, self.pipeline.device)

    @property
    def _paper(self) -> Settings:
        """On the same candidates. A method with a threshold of its own has another scale."""
        own = self.settings
        if own.method == _PAPER:
            return own
        has_own_scale = "threshold" in METHODS[own.method].defaults
        threshold = (self.pipeline.settings(method=_PAPER) if has_own_scale else own).threshold
        return own.updated({"method": _PAPER, "threshold": threshold, **_PAPER_ONLY})

    @property
    def _columns(self) -> dict[str, Settings]:
        own, paper, columns = self.settings, self._paper, {}
        if self.pipeline.source.abilities.alpha:
            columns["Plain (α = 0)"] = self._greedy(0)
            columns[f"Penalised (α = {own.alpha:g})"] = self._greedy(own.alpha)
        if _has_paper_card(self.pipeline.name, own.method):
            title = "Selected" + ", unchecked" * ("truth" in METHODS[own.method].terms)
            columns[f"{title} (threshold {paper.threshold:g}, MML {paper.mml:g})"] = paper
        return columns

    def _greedy(self, alpha: float) -> Settings:
        steered = {control.setting: control.value(self.settings) for control in steering()}
        return self.pipeline.settings(method="greedy", alpha=alpha, **steered)

    def _is_written(self, settings: Settings) -> bool:
        return self.pipeline.is_written(self._subject, settings)

    def _run(self, settings: Settings, show: Show) -> Caption:
        return self.pipeline.run(self._subject, settings, lambda text: show({}))

    def _card(
        self, settings: Settings, show: Show, may_search: bool = False
    ) -> Caption | ParacapError | None:
        if settings not in self._cards and (may_search or self._is_written(settings)):
            try:
                self._cards[settings] = self._run(settings, show)
            except ParacapError as error:
                self._cards[settings] = error
        return self._cards.get(settings)

    def _draft(self, show: Show) -> None:
        """Stream the first candidate, to be read while the others are written."""
        own, draft, due = self.settings, "", 0.0
        selects = own.method in SELECTORS

        def say(doing: str) -> None:
            tidy = " ".join(map(as_sentence, sentences(draft))).rstrip(".")
            show({"headline": views.draft(tidy, doing)})

        def growing(text: str) -> None:
            nonlocal draft, due
            if text.startswith(draft.rpartition(" ")[0]):  # once it ends, another one is heard
                draft = text
            if time.monotonic() < due:
                return show({})
            due = time.monotonic() + _DRAFT_EVERY
            say(f"A draft, one of {own.candidates} to choose from…" if selects else "Writing…")

        show(alone(views.draft("", "Writing…")))
        self.pipeline.write_ahead(self._subject, [own], growing)
        if selects:
            say("A draft. Weighing the sentences of all candidates…")

    def _headline(self, caption: Caption) -> Update:
        source, picture, places = self.pipeline.source, "", None
        encoder = source.encoder if source.abilities.attention else None
        if encoder and (boxes := self._subject.features(encoder).boxes) is not None:
            places = [[round(edge, 3) for edge in box] for box in boxes.tolist()]
            picture = _picture(self.photo)
        return {"headline": views.headline(caption, source.abilities.alpha, picture, places)}

    def _comparison(self, show: Show) -> Update:
        cards = [(title, self._card(settings, show)) for title, settings in self._columns.items()]
        return {"comparison": views.comparison(cards)}

    def _explanation(self, caption: Caption, show: Show) -> Update:
        """A method that selects nothing gets the grid of the paper's selection."""
        if caption.selection is None and self._paper in self._columns.values():
            paper = self._card(self._paper, show)
            caption = paper if isinstance(paper, Caption) else caption
        if caption.selection is None:
            return {"grid": "", "table": ""}
        return {
            "grid": views.grid(caption.selection, caption.settings.method),
            "table": views.table(caption.selection),
        }


def updates(
    work: Callable[[Show], None], is_wanted: Callable[[], bool], slow: Update
) -> Iterator[Update]:
    """Run `work` in a thread and yield what it shows, or `slow` if that is long in coming.

    Updates that pile up are merged. This ends as soon as it is not wanted, while the thread may
    still be within a step. Gradio drops it, once its visitor has left, only at a yield.
    """
    shown: queue.Queue[Update | Exception | None] = queue.Queue()
    abandoned = threading.Event()

    def show(update: Update) -> None:
        if abandoned.is_set() or not is_wanted():
            raise Superseded
        if update:
            shown.put({"status": ""} | update if "headline" in update else update)

    def run() -> None:
        try:
            work(show)
        except Superseded:
            pass
        except Exception as error:
            shown.put(error)
        shown.put(None)

    threading.Thread(target=run, daemon=True).start()
    try:
        merged: Update = {}
        last = time.monotonic()
        while is_wanted():
            try:
                item = shown.get(timeout=_LOOK_EVERY)
            except queue.Empty:
                if time.monotonic() - last < _SLOW_AFTER:
                    continue
                item = merged or slow
            if item is None:
                break
            if isinstance(item, Exception):
                raise item
            merged |= item
            if shown.empty() and is_wanted():
                yield merged
                last = time.monotonic()
        yield merged if is_wanted() else {}  # Gradio sends the last one again as the event ends
    finally:
        abandoned.set()
