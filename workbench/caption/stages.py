"""What the Caption page shows, stage by stage, so that the paragraph never waits for the rest."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from core.data.photos import Photo
from core.data.text import as_sentence, sentences
from core.pipeline import Caption, Pipeline
from core.selection.judge import load_judge
from core.settings import SELECTORS, Settings
from core.subjects import PhotoSubject
from workbench.caption import views
from workbench.look import data_address

Update = dict[str, str]  # HTML by panel: headline, comparison, grid, table
Show = Callable[[Update], None]


class Superseded(Exception):
    """The visitor has asked for something else."""


@dataclass(frozen=True)
class Stages:
    pipeline: Pipeline
    photo: Photo
    settings: Settings
    show: Show  # may raise Superseded

    def _run(
        self, settings: Settings, on_text: Callable[[str], Update] = lambda text: {}
    ) -> Caption:
        subject = PhotoSubject.of(self.photo, self.pipeline.device)
        return self.pipeline.run(subject, settings, lambda text: self.show(on_text(text)))

    def _draft(self) -> None:
        """Stream the greedy paragraph, to be read while the slower method works."""
        self.show(
            {"headline": views.draft("", "Reading the photo…")}
            | dict.fromkeys(("comparison", "grid", "table"), "")
        )

        def growing(text: str) -> Update:
            return {
                "headline": views.draft(
                    " ".join(map(as_sentence, sentences(text))).rstrip("."),
                    "Writing a first draft…",
                )
            }

        greedy = self._run(self._greedy(self.settings.alpha), growing)
        doing = f"A first draft. Sampling {self.settings.candidates} paragraphs to choose from…"
        self.show({"headline": views.draft(greedy.text, doing)})

    def _greedy(self, alpha: float) -> Settings:
        return self.pipeline.settings(method="greedy", alpha=alpha)

    def __call__(self) -> None:
        pipeline, settings = self.pipeline, self.settings
        subject = PhotoSubject.of(self.photo, pipeline.device)
        paper = (
            settings
            if settings.method == "select"
            else replace(settings, method="select", relatedness=0)
        )
        if pipeline.model.streams and not pipeline.is_written(subject, settings):
            self._draft()
        caption = self._run(settings)
        boxes = subject.features(pipeline.model.encoder).boxes
        places = (
            None if boxes is None else [[round(edge, 3) for edge in box] for box in boxes.tolist()]
        )
        picture = data_address(self.photo.image, 400) if places else ""
        update = {"headline": views.headline(caption, picture, places)}

        columns = {
            "Plain (α = 0)": self._greedy(0),
            f"Penalised (α = {settings.alpha:g})": self._greedy(settings.alpha),
            f"Selected (threshold {settings.threshold:g}, MML {settings.mml:g})": paper,
        }
        for own in columns.values():
            if pipeline.model.streams and not pipeline.is_written(subject, own):
                ready = [
                    (t, self._run(s).text if pipeline.is_written(subject, s) else None)
                    for t, s in columns.items()
                ]
                self.show(
                    update | self._explanation(caption) | {"comparison": views.comparison(ready)}
                )
                self._run(own)
        update["comparison"] = views.comparison(
            [(title, self._run(own).text) for title, own in columns.items()]
        )
        self.show(
            update
            | self._explanation(caption if settings.method in SELECTORS else self._run(paper))
        )

        if caption.selection and not settings.relatedness:  # RS only marks doubts, so it comes last
            rated = load_judge(pipeline.device).with_relatedness(
                caption.selection, subject, settings
            )
            caption = replace(caption, selection=rated)
            self.show(
                {"headline": views.headline(caption, picture, places)} | self._explanation(caption)
            )

    @staticmethod
    def _explanation(caption: Caption) -> Update:
        if caption.selection is None:
            return {}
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
            if shown.empty():
                yield merged
        yield merged
    finally:
        abandoned.set()
