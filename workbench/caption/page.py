"""The Caption page's layout and events."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import gradio as gr

from core.formats.photos import Photo, load_photo
from core.settings import METHODS, SOURCE
from core.support.errors import ParacapError
from workbench import private
from workbench.caption import views
from workbench.caption.endpoint import caption, read_upload
from workbench.caption.stages import PANELS, Show, Stages, alone, is_on_show, updates
from workbench.context import context
from workbench.controls import Control, changed, sliders, steering
from workbench.examples import examples
from workbench.look import data_address, navigation

_QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
_RAW = _QUIET | {"preprocess": False}  # files and numbers are checked as the commands check them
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


def _take_upload(visit: Visit, upload: Any) -> tuple[Any, str]:
    """Returns a preview that every browser can show, and a mark that changes with the photo."""
    try:
        visit.photo, visit.problem = upload and read_upload(upload), ""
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


def _by_control(values: Sequence[Any]) -> dict[Control, Any]:
    return dict(zip([*sliders(), *steering()], values, strict=True))


def _looks(model: str, method: str) -> list[dict[str, Any]]:
    """Each control's state. Sliders take their defaults, and what was typed stays."""
    settings = context.settings(model, method=method)
    return [
        {
            "visible": is_on_show(control, model, method) or "hidden",
            "interactive": control.can_act(model),
            "info": escape(control.about(model, method), quote=False),
        }
        | ({"value": control.value(settings)} if control.option.slider else {})
        for control in (*sliders(), *steering())
    ]


def _switch(model: str, method: str | None = None) -> list[Any]:
    """The method, the controls, and a new mark that starts the work once all of them are set."""
    try:
        method = context.settings(model, method=method).method
        states = [method, *(gr.update(**look) for look in _looks(model, method))]
    except ParacapError:  # `_refresh` meets it again, and shows it
        states = [gr.skip() for _ in range(1 + len(sliders()) + len(steering()))]
    return [*states, uuid.uuid4().hex]


def _note_wish(visit: Visit, mark: str, model: str, method: str, *values: Any) -> None:
    searching = [v for control, v in _by_control(values).items() if control.option.stage == SOURCE]
    visit.wanted = (mark, model, method, *searching)


def _panels(work: Callable[[Show], None], is_wanted: Callable[[], bool]) -> Iterator[list[Any]]:
    try:
        for update in updates(work, is_wanted):
            yield [update.get(panel, gr.skip()) for panel in PANELS]
    except ParacapError as error:
        yield list(alone(views.error(str(error))).values())


def _refresh(visit: Visit, mark: str, model: str, method: str, *values: Any) -> Iterator[list[Any]]:
    _note_wish(visit, mark, model, method, *values)
    wish, photo, visit.unfinished = visit.wanted, visit.photo, None

    def work(show: Show) -> None:
        if None in values[: len(sliders())]:  # a number is being typed
            return
        if photo is None:
            idle = '<p class="pc-headline pc-draft">Drop a photo, or pick an example.</p>'
            show(alone(views.error(visit.problem) if visit.problem else idle))
            return
        settings = context.settings(model, method=method)
        heeded = {
            control: value
            for control, value in _by_control(values).items()
            if is_on_show(control, model, settings.method) and control.can_act(model)
        }
        settings = changed(settings, heeded)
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
        visit = gr.State(Visit())
        mark, switched = gr.Textbox(visible="hidden"), gr.Textbox(visible="hidden")
        gr.HTML(navigation("Caption"))
        with gr.Row(elem_id="pc-body"):
            with gr.Column(scale=0, min_width=340, elem_id="pc-left"):
                image = gr.Image(
                    show_label=False,
                    height=230,
                    format="jpeg",
                    buttons=[],
                    webcam_options=gr.WebcamOptions(mirror=False),
                    elem_id="pc-photo",
                )
                strip = gr.HTML(
                    _example_strip(),
                    js_on_load=_PICK_EXAMPLE,
                )
                with gr.Column(elem_id="pc-controls"):
                    model, method, fields = _controls()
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
            _take_upload, [visit, image], [image, mark], **_RAW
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
        switch = {"outputs": [method, *fields.values(), switched], "trigger_mode": "always_last"}
        model.change(_switch, model, **switch, **_RAW)
        method.input(_switch, [model, method], **switch, **_RAW)

        inputs = [visit, mark, model, method, *fields.values()]
        live = {"inputs": inputs, "trigger_mode": "always_last", **_RAW}
        moves = [mark.change, switched.change, *_commits(list(fields.values()))]
        gr.on(moves, _refresh, outputs=panels, concurrency_limit=8, **live).then(
            _finish, visit, panels, concurrency_limit=8, trigger_mode="always_last", **_QUIET
        )
        # This one cuts short a search that is out of date.
        searching = [field for control, field in fields.items() if control.option.stage == SOURCE]
        moves = [mark.change, model.change, switched.change, *_commits(searching)]
        gr.on(moves, _note_wish, queue=False, **live)

        with gr.Row(visible=False):
            gr.Button().click(
                caption,
                [gr.File(label="photo"), gr.JSON(label="settings")],
                gr.JSON(label="record"),
                api_name="caption",
                preprocess=False,
            )
    page.state_session_capacity = 100
    page.queue(max_size=200, default_concurrency_limit=4)
    private.calm_queue(page)
    return page


def _commits(fields: Sequence[Any]) -> list[Any]:
    """Text counts once it is finished, since each new one may cost a search."""
    return [
        event
        for field in fields
        for event in (
            [field.submit, field.blur] if isinstance(field, gr.Textbox) else [field.change]
        )
    ]


def _controls() -> tuple[Any, Any, dict[Control, Any]]:
    usual = context.settings(context.model).method
    looks, fields = _by_control(_looks(context.model, usual)), {}

    def add(control: Control, kind: Any, **more: Any) -> None:
        place = f"pc-{control.name}"
        fields[control] = kind(label=control.label, elem_id=place, **looks[control], **more)

    with gr.Group():
        with gr.Row():
            # The list can grow while a page is open; `context` checks the name.
            model = gr.Dropdown(
                context.models(),
                value=context.model,
                label="Model",
                min_width=170,
                allow_custom_value=True,
            )
            method = gr.Dropdown(
                list(METHODS), value=usual, label="Method", min_width=130, filterable=False
            )
        for control in sliders():
            low, high, step = control.range
            add(control, gr.Slider, minimum=low, maximum=high, step=step)
    with gr.Accordion("Steering", open=False):
        for control in steering():
            if isinstance(control.option.default, int):
                add(control, gr.Number, minimum=control.option.low, precision=0)
            else:
                add(control, gr.Textbox, max_lines=1)
    return model, method, fields
