"""What the Caption page shows, stage by stage, so that the paragraph never waits for the rest."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from cachetools import LRUCache, cached

from core.datasets.subjects import PhotoSubject
from core.formats.photos import Photo
from core.formats.text import as_sentence, sentences
from core.pipeline import Caption, Pipeline
from core.settings import Settings
from workbench.caption import views
from workbench.look import data_address

PANELS = ("headline", "comparison", "grid", "table")
Update = dict[str, str]  # HTML by panel
Show = Callable[[Update], None]


class Superseded(Exception):
    """The visitor has asked for something else."""


def alone(headline: str) -> Update:
    return dict.fromkeys(PANELS, "") | {"headline": headline}


@cached(LRUCache(64), key=lambda photo: photo.digest, lock=threading.Lock())
def _picture(photo: Photo) -> str:
    return data_address(photo.image, 400)


@dataclass(frozen=True)
class Stages:
    """`show` may raise Superseded. Both stages lean on the pipeline's caches."""

    pipeline: Pipeline
    photo: Photo
    settings: Settings

    def first(self, show: Show) -> None:
        """The paragraph, with the panels that are ready."""
        if (
            not self.pipeline.source.abilities.streaming
        ):  # a few more rows cost such a model next to nothing
            variants = [self.settings, *self._columns.values()]
            self.pipeline.write_ahead(self._subject, variants, lambda text: show({}))
        elif not self._is_written(self.settings):
            self._draft(show)
        caption = self._run(self.settings, show)
        show(
            self._headline(caption)
            | self._comparison(caption, show)
            | self._explanation(caption, show)
        )

    def rest(self, show: Show) -> None:
        """What may come later, and must never hold up a slider: slow cards, and the doubts of RS."""
        caption, engine = self._run(self.settings, show), self.pipeline.engine
        for settings in self._columns.values():
            if not self._is_written(settings):
                self._run(settings, show)
                show(self._comparison(caption, show) | self._explanation(caption, show))
        if caption.selection and not self.settings.relatedness:
            rated = engine.with_term(
                "rs", caption.selection, self.settings, self._subject, lambda *place: show({})
            )
            caption = replace(caption, selection=rated)
            show(self._headline(caption) | self._explanation(caption, show))
        engine.look_up(self.pipeline.source.lexicon, lambda *place: show({}))

    @property
    def _subject(self) -> PhotoSubject:
        return PhotoSubject.of(self.photo, self.pipeline.device)

    @property
    def _paper(self) -> Settings:
        if self.settings.method == "select":
            return self.settings
        return replace(self.settings, method="select", relatedness=0)

    @property
    def _columns(self) -> dict[str, Settings]:
        own = self.settings
        return {
            "Plain (α = 0)": self._greedy(0),
            f"Penalised (α = {own.alpha:g})": self._greedy(own.alpha),
            f"Selected (threshold {own.threshold:g}, MML {own.mml:g})": self._paper,
        }

    def _greedy(self, alpha: float) -> Settings:
        return self.pipeline.settings(method="greedy", alpha=alpha)

    def _is_written(self, settings: Settings) -> bool:
        return self.pipeline.is_written(self._subject, settings)

    def _run(self, settings: Settings, show: Show) -> Caption:
        return self.pipeline.run(self._subject, settings, lambda text: show({}))

    def _draft(self, show: Show) -> None:
        """Stream the greedy paragraph, to be read while the slower method works."""

        def growing(text: str) -> None:
            tidy = " ".join(map(as_sentence, sentences(text))).rstrip(".")
            show({"headline": views.draft(tidy, "Writing a first draft…")})

        show(alone(views.draft("", "Reading the photo…")))
        greedy = self.pipeline.run(self._subject, self._greedy(self.settings.alpha), growing)
        doing = f"A first draft. Sampling {self.settings.candidates} paragraphs to choose from…"
        show({"headline": views.draft(greedy.text, doing)})

    def _headline(self, caption: Caption) -> Update:
        encoder = self.pipeline.source.encoder
        boxes = self._subject.features(encoder).boxes if encoder else None
        if boxes is None:
            return {"headline": views.headline(caption, "", None)}
        places = [[round(edge, 3) for edge in box] for box in boxes.tolist()]
        return {"headline": views.headline(caption, _picture(self.photo), places)}

    def _comparison(self, caption: Caption, show: Show) -> Update:
        def text(settings: Settings) -> str | None:
            if settings == caption.settings:
                return caption.text
            return self._run(settings, show).text if self._is_written(settings) else None

        cards = [(title, text(settings)) for title, settings in self._columns.items()]
        return {"comparison": views.comparison(cards)}

    def _explanation(self, caption: Caption, show: Show) -> Update:
        """A method that selects nothing gets the grid of the paper's selection."""
        if caption.selection is None and self._is_written(self._paper):
            caption = self._run(self._paper, show)
        if caption.selection is None:
            return {"grid": "", "table": ""}
        return {
            "grid": views.grid(caption.selection, caption.settings.method),
            "table": views.table(caption.selection),
        }


def updates(work: Callable[[Show], None], is_wanted: Callable[[], bool]) -> Iterator[Update]:
    """Run `work` in a thread and yield what it shows. Updates that pile up are merged."""
    shown: queue.Queue[Update | Exception | None] = queue.Queue()
    abandoned = threading.Event()

    def show(update: Update) -> None:
        if abandoned.is_set() or not is_wanted():
            raise Superseded
        if update:
            shown.put(update)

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
        while (item := shown.get()) is not None:
            if isinstance(item, Exception):
                raise item
            merged |= item
            if shown.empty() and is_wanted():
                yield merged
        yield merged if is_wanted() else {}  # Gradio sends the last one again as the event ends
    finally:
        abandoned.set()
