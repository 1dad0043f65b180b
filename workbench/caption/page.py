"""The Caption page's layout and events, and the one public endpoint, `caption`."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from core.formats.photos import Photo, load_photo
from core.settings import METHODS, Settings
from core.support.errors import ParacapError, SettingError
from workbench.caption import views
from workbench.caption.stages import PANELS, Show, Stages, alone, updates
from workbench.context import context
from workbench.examples import examples
from workbench.look import LABELS, SLIDERS, data_address, navigation

_SEARCH = ("alpha", "candidates", "temperature")
_FILE_SETTINGS = ("language", "scorer", "vectors")
_QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
_PICK_EXAMPLE = """element.addEventListener('click', (event) => {
  const button = event.target.closest('button');
  if (button) trigger('click', {index: +button.dataset.example});
})"""
_PAUSE = "() => new Promise((resolve) => setTimeout(() => resolve([]), 30))"
_REFRESH = "watch('value', () => window.paracapRefresh?.())"


@dataclass
class Visit:
    """One visitor's state."""

    photo: Photo | None = None
    problem: str = ""
    wanted: tuple[Any, ...] = ()  # what the controls last asked of search
    shown: tuple[str, ...] = ()  # the photo and the model of the last whole result
    unfinished: Stages | None = None  # the result on show, whose later stage may be to come


def _read_upload(upload: Any) -> Photo:
    if upload.url and upload.url.startswith("data:"):
        return load_photo(
            base64.b64decode(upload.url.partition(",")[2]), upload.orig_name or "photo"
        )
    return load_photo(upload.path, upload.orig_name or Path(upload.path).name)


def _raw(component: Any) -> Any:
    """Hand over a file or a number untouched, so that pages and commands read and check it alike."""
    component.preprocess = lambda value: value
    return component


def caption(photo: Any, settings: dict[str, Any] | None = None) -> dict[str, Any]:
    """Describe a photo. `settings` takes `model` and the settings of `paracap caption`."""
    try:
        if photo is None or not isinstance(settings or {}, dict):
            raise SettingError("give a photo, and the settings as a JSON object")
        changes = dict(settings or {})
        if any(changes.get(name) not in (None, getattr(Settings, name)) for name in _FILE_SETTINGS):
            raise SettingError(
                f"{', '.join(_FILE_SETTINGS)} name the server's files, and cannot be set here"
            )
        pipeline = context.pipeline(changes.pop("model", None) or context.model)
        Settings().updated(changes)
        return pipeline.caption(_read_upload(photo), **changes).record()
    except ParacapError as error:
        raise gr.Error(escape(str(error), quote=False), print_exception=False) from error


def _take_upload(visit: Visit, upload: Any) -> tuple[Any, str]:
    """Returns a preview that every browser can show, and a mark that changes with the photo."""
    try:
        visit.photo, visit.problem = upload and _read_upload(upload), ""
    except ParacapError as error:
        visit.photo, visit.problem = None, str(error)
    return visit.photo and visit.photo.image, visit.photo.digest if visit.photo else visit.problem


def _take_example(visit: Visit, index: float) -> tuple[Any, str]:
    visit.photo, visit.problem = load_photo(examples()[int(index)].path), ""
    return visit.photo.image, visit.photo.digest


def _example_strip() -> str:
    buttons = "".join(
        f'<button data-example="{index}" title="Photo: {example.credit}">'
        f'<img src="{data_address(load_photo(example.path).image, 120)}" alt="Example: {example.path.stem}"></button>'
        for index, example in enumerate(examples())
    )
    return f'<div class="pc-strip">{buttons}</div>'


def _defaults(model: str, method: str | None = None) -> list[Any]:
    settings = context.settings(model, method=method)
    return [settings.method, *(getattr(settings, name) for name in SLIDERS)]


def _note_wish(visit: Visit, mark: str, model: str, method: str, *values: float) -> None:
    changes = dict(zip(SLIDERS, values, strict=True))
    visit.wanted = (mark, model, *(changes[name] for name in _SEARCH))


def _panels(work: Callable[[Show], None], is_wanted: Callable[[], bool]) -> Iterator[list[Any]]:
    try:
        for update in updates(work, is_wanted):
            yield [update.get(panel, gr.skip()) for panel in PANELS]
    except ParacapError as error:
        yield list(alone(views.error(str(error))).values())


def _refresh(
    visit: Visit, mark: str, model: str, method: str, *values: float
) -> Iterator[list[Any]]:
    _note_wish(visit, mark, model, method, *values)
    wish, photo, visit.unfinished = visit.wanted, visit.photo, None

    def work(show: Show) -> None:
        if None in values:  # a number is being typed
            return
        if photo is None:
            idle = '<p class="pc-headline pc-draft">Drop a photo, or pick an example.</p>'
            show(alone(views.error(visit.problem) if visit.problem else idle))
            return
        settings = context.settings(model, method=method, **dict(zip(SLIDERS, values, strict=True)))
        if visit.shown != (photo.digest, model):
            show(alone(views.draft("", "Reading the photo…")))
        stages = Stages(context.pipeline(model), photo, settings)
        stages.first(show)
        visit.shown, visit.unfinished = (photo.digest, model), stages

    yield from _panels(work, lambda: visit.wanted == wish)


def _finish(visit: Visit) -> Iterator[list[Any]]:
    """An event of its own, because a control's next change waits until `_refresh` has ended."""
    stages = visit.unfinished
    yield from _panels(
        stages.rest if stages else lambda show: None, lambda: visit.unfinished is stages
    )


def build_page() -> Any:
    with gr.Blocks(
        title="Caption · paracap",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=(600, 3600),
    ) as page:
        visit, mark = gr.State(Visit()), gr.Textbox(visible="hidden")
        gr.HTML(navigation("Caption"))
        with gr.Row(elem_id="pc-body"):
            with gr.Column(scale=0, min_width=340, elem_id="pc-left"):
                image = _raw(
                    gr.Image(
                        show_label=False,
                        height=230,
                        format="jpeg",
                        buttons=[],
                        webcam_options=gr.WebcamOptions(mirror=False),
                        elem_id="pc-photo",
                    )
                )
                strip = gr.HTML(
                    _example_strip(),
                    js_on_load=_PICK_EXAMPLE,
                )
                with gr.Group(elem_id="pc-controls"):
                    model, method, sliders = _controls()
            with gr.Column(elem_id="pc-right"):
                first = views.draft(
                    "",
                    "Loading the model. The first start downloads it; the terminal shows the progress.",
                )
                panels = [gr.HTML(first, js_on_load=_REFRESH)]
                with gr.Column(elem_id="pc-details"):
                    panels.append(gr.HTML(elem_id="pc-comparison"))
                    for title in ("Candidates", "Score table"):
                        with gr.Tab(title):
                            panels.append(gr.HTML(js_on_load=_REFRESH))

        def pick_example(visit: Visit, event: gr.EventData) -> tuple[Any, str]:
            return _take_example(visit, event.index)

        # When a photo is removed, `input` fires before the value changes; the pause lets it catch up.
        image.input(None, js=_PAUSE, **_QUIET).then(
            _take_upload, [visit, image], [image, mark], **_QUIET
        )
        strip.click(pick_example, visit, [image, mark], **_QUIET)
        page.load(lambda visit: _take_example(visit, 0), visit, [image, mark], **_QUIET)
        gr.on(
            [page.load, model.focus],
            lambda: gr.update(choices=context.models()),
            None,
            model,
            **_QUIET,
        )
        model.change(_defaults, model, [method, *sliders], **_QUIET)
        method.input(lambda *names: _defaults(*names)[1:], [model, method], sliders, **_QUIET)

        controls = [mark, model, method, *sliders]
        live = {"inputs": [visit, *controls], "trigger_mode": "always_last", **_QUIET}
        searching = [s for name, s in zip(SLIDERS, sliders, strict=True) if name in _SEARCH]
        gr.on(
            [c.change for c in controls], _refresh, outputs=panels, concurrency_limit=8, **live
        ).then(_finish, visit, panels, concurrency_limit=8, trigger_mode="always_last", **_QUIET)
        # This one cuts short a search that is out of date.
        gr.on([c.change for c in (mark, model, *searching)], _note_wish, queue=False, **live)

        with gr.Row(visible=False):
            inputs = [_raw(gr.File(label="photo")), gr.JSON(label="settings")]
            gr.Button().click(caption, inputs, gr.JSON(label="record"), api_name="caption")
    page.state_session_capacity = 100
    page.queue(max_size=200, default_concurrency_limit=4)
    # Gradio looks for work 1,000 times a second and each time takes the GIL, which slows a
    # search by nearly half. No handler reports progress.
    page._queue.sleep_when_free, page._queue.progress_update_sleep_when_free = 0.005, 1
    return page


def _controls() -> tuple[Any, Any, list[Any]]:
    method_default, *values = _defaults(context.model)
    with gr.Row():
        # The list can grow while a page is open; `context` checks the name.
        model = gr.Dropdown(
            context.models(),
            value=context.model,
            label="Model",
            min_width=120,
            allow_custom_value=True,
        )
        method = gr.Dropdown(
            list(METHODS), value=method_default, label="Method", min_width=120, filterable=False
        )
    sliders = [
        gr.Slider(
            low,
            high,
            value,
            step=step,
            label=LABELS[name],
            info=Settings.options()[name].help,
            elem_id=f"pc-{name}",
        )
        for (name, (low, high, step)), value in zip(SLIDERS.items(), values, strict=True)
    ]
    return model, method, list(map(_raw, sliders))
