"""One photo under one set of settings, from the first thing that the page can show to the last."""

from __future__ import annotations

from functools import partial
from typing import Any

from core.formats.photos import Photo
from core.settings import Settings
from workbench.caption import views
from workbench.caption.kept import Kept, Result
from workbench.caption.stages import Show, Stages, Update, alone
from workbench.context import context

_EARLIER = "From an earlier run. The controls act once the model is ready…"
_LOADING = "Loading the model. The first start downloads it; the terminal shows the progress."


class Run:
    """While a kept result is on show, the stages work behind it, which makes the sliders quick."""

    def __init__(self, model: str, photo: Photo, settings: Settings, kept: Kept | None) -> None:
        self.model, self.photo, self._settings, self._kept = model, photo, settings, kept
        self._earlier: Result | None = None  # as long as it is on show
        self._panels: Update = {}

    def record(self) -> dict[str, Any]:
        """Of the paragraph on show."""
        return self._earlier.record if self._earlier else self._stages.caption.record()

    def first(self, show: Show, is_new: bool) -> None:
        """`is_new` if the page shows another photo's or model's result."""
        context.has_visitor = True
        stored = self._kept and self._kept.read()
        if is_new and stored:
            self._earlier = stored
            show(stored.panels | {"status": views.status(_EARLIER)})
        elif is_new:
            doing = "Reading the photo…" if context.is_loaded(self.model) else _LOADING
            show(alone(views.draft("", doing)))
        self._stages = Stages(context.pipeline(self.model), self.photo, self._settings)
        self._stages.first(partial(self._note, show))
        if not stored or stored.record["caption"] != self._stages.caption.text:
            self._settle(show)
        elif self._earlier:
            show({"status": ""})

    def rest(self, show: Show) -> None:
        self._stages.rest(partial(self._note, show))
        self._settle(show)

    def _note(self, show: Show, update: Update) -> None:
        self._panels |= update
        show({} if self._earlier else update)

    def _settle(self, show: Show) -> None:
        if self._earlier:
            self._earlier = None
            show(self._panels)
        if self._kept:
            self._kept.write(Result(self._panels, self.record()))
